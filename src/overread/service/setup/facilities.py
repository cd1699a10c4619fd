"""The facility directory: replacing all of it, or one facility."""

import csv
import io
from collections.abc import Mapping, Sequence

from overread.domain.actions import Author
from overread.domain.chart import Facility
from overread.domain.errors import BadInput, LimitExceeded
from overread.domain.values import one_line
from overread.priors.directory import (
    MAX_FACILITIES,
    are_provider_numbers,
    is_ae_title,
    load_directory,
    read_directory,
)
from overread.service.runtime import Service
from overread.service.setup.changing import Mistake, require_free, save
from overread.service.setup.choices import Facilities


def replace_directory(service: Service, who: Author, name: str, data: bytes) -> None:
    require_free(service, "facilities")
    _save(service, who, read_directory(data, name).facilities, None, {"file": name})


def set_facility(
    service: Service, who: Author, typed: Mapping[str, str], seen: str | None, *, new: bool
) -> None:
    """``typed`` has the columns of a directory's file, and is read by the same rules."""
    require_free(service, "facilities")
    if empty := next((name for name in ("ae_title", "name") if not one_line(typed[name])), None):
        raise Mistake("setup_no_name", empty)
    if not is_ae_title(typed["ae_title"].strip()):
        raise Mistake("setup_bad_ae_title", "ae_title")
    if wrong := next((name for name in ("icz", "icp") if not are_provider_numbers(typed[name])), None):
        raise Mistake("setup_bad_number", wrong)
    table = io.StringIO()
    csv.writer(table, quoting=csv.QUOTE_ALL).writerows([typed.keys(), typed.values()])
    (facility,) = read_directory(table.getvalue().encode("utf-8-sig"), "the facility").facilities
    listed = _listed(service)
    before = listed.get(facility.ae_title)
    if new and before:
        raise Mistake("setup_taken", "ae_title")
    listed[facility.ae_title] = facility
    if len(listed) > MAX_FACILITIES:
        raise LimitExceeded("the directory", MAX_FACILITIES, "facilities")
    details = {"before": before.model_dump_json() if before else "", "after": facility.model_dump_json()}
    _save(service, who, list(listed.values()), seen, details)


def remove_facility(service: Service, who: Author, ae_title: str, seen: str | None) -> None:
    require_free(service, "facilities")
    listed = _listed(service)
    if (before := listed.pop(ae_title, None)) is None:
        raise Mistake("setup_gone", "ae_title")
    _save(service, who, list(listed.values()), seen, {"before": before.model_dump_json()})


def _listed(service: Service) -> dict[str, Facility]:
    service.setup.follow()
    return {one.ae_title: one for one in load_directory(service.settings).facilities}


def _save(
    service: Service, who: Author, facilities: Sequence[Facility], seen: str | None, details: dict[str, str]
) -> None:
    try:
        before = _listed(service)
    except BadInput:  # an upload mends a damaged directory
        before = {}
    after = {one.ae_title: one for one in facilities}
    if (own := service.settings.own_facility) in before and own not in after:
        raise Mistake("setup_own_facility", "file", ae_title=own)
    differences = {
        "added": after.keys() - before.keys(),
        "removed": before.keys() - after.keys(),
        "changed": {title for title in after.keys() & before.keys() if after[title] != before[title]},
    }
    details |= {name: ", ".join(sorted(titles)) for name, titles in differences.items()}
    save(service, who, "facilities", Facilities(facilities=tuple(facilities)), seen, details)
