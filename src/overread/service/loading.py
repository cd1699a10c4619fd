"""Putting files of FHIR resources into the store."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from pathlib import Path

from overread.domain.errors import BadInput
from overread.extract.json_values import read_json_values
from overread.settings import Settings
from overread.store.bundles import resources_of
from overread.store.opening import open_store


def load_files(
    settings: Settings, files: Iterable[Path], on_error: Callable[[BadInput], None]
) -> Iterator[tuple[Path, Counter[str]]]:
    """Each file, with how many resources of each type went in. A bad bundle does not stop the others."""
    with closing(open_store(settings)) as store:
        for path in files:
            counts: Counter[str] = Counter()
            for entry in read_json_values(path):
                try:
                    if entry.error:
                        raise entry.error
                    resources = resources_of(entry.value, entry.where)
                    try:
                        store.load(resources)
                    except BadInput as error:
                        raise BadInput(f"{entry.where}: {error}") from None
                    counts.update(resource["resourceType"] for resource in resources)
                except BadInput as error:
                    on_error(error)
            yield path, counts
