"""Adding and removing guidelines."""

from functools import partial

from overread.domain.actions import Author
from overread.domain.errors import BadInput
from overread.domain.values import Value, one_line
from overread.search.index import Guideline
from overread.search.sources import Progress
from overread.service.runtime import Service
from overread.service.setup.changing import Mistake, save


def receive_guideline(service: Service, file_name: str, title: str, content: bytes) -> str:
    """The id to give to ``index_guideline``."""
    return service.setup.guideline_files.receive(one_line(file_name)[-200:], one_line(title), content)


def index_guideline(service: Service, who: Author, id: str, progress: Progress) -> Guideline:
    """It can be repeated safely."""
    files, guidelines = service.setup.guideline_files, service.library.guidelines
    service.setup.follow()
    try:
        guideline = guidelines.add(files.source(id), progress=progress, lexical=True)
    except BadInput:
        files.discard(id)
        raise
    if guideline.id == id:
        save(
            service,
            who,
            "guidelines",
            Value(),
            None,
            _told("added", guideline),
            partial(files.mark_added, id=id),
        )
    else:  # the same content, under another name
        files.discard(id)
    guidelines.embed(progress)
    return guideline


def remove_guideline(service: Service, who: Author, id: str) -> None:
    service.setup.follow()
    guideline = next((one for one in service.library.guidelines.list() if one.id == id), None)
    if guideline is None:
        raise Mistake("setup_gone", "id")
    mark = partial(service.setup.guideline_files.mark_removed, id=id)
    save(service, who, "guidelines", Value(), None, _told("removed", guideline), mark)


def _told(change: str, guideline: Guideline) -> dict[str, str]:
    return {change: guideline.model_dump_json(include={"id", "title", "pages", "sha256"})}
