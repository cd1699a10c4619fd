"""A report after one more message about it. In doubt both texts stay: reading twice loses no prior."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from overread.domain.feed import FeedReport, Part


def revised(known: FeedReport | None, told: FeedReport, learnt: datetime | None) -> FeedReport:
    if known is None:
        # A result's correction may be a part only, and so must not displace the store's copy of the whole.
        is_edit = told.status == "corrected" and told.kind == "document"
        is_revision = is_edit or told.status in ("superseded", "withdrawn")
        return told.model_copy(update={"revised": learnt if is_revision else None})
    late = bool(told.sent and known.sent and told.sent < known.sent)
    older, newer = (told, known) if late else (known, told)
    said: dict[str, Any] = {name: value or getattr(older, name) for name, value in newer}
    said |= {"adds": older.adds and newer.adds, "revised": known.revised, "parts": _parts(older, newer)}
    if older.status == "superseded" or (newer.status == "preliminary" and older.in_force):
        said["status"] = older.status
    said["results"] = tuple({one.key: one for one in (*older.results, *newer.results)}.values())
    # A change of status that repeats the text is not what was announced.
    came = newer.has_content and (newer.adds or newer.status == "corrected" or said["parts"] != older.parts)
    said["lacks_text"] = newer.lacks_text or (older.lacks_text and not came)
    report = known.model_copy(update=said)
    before, after = ((one.in_force, one.text, one.attachments) for one in (known, report))
    return report.model_copy(update={"revised": learnt}) if known.has_content and before != after else report


def _parts(older: FeedReport, newer: FeedReport) -> tuple[Part, ...]:
    before, brought = ([one for one in report.parts if not one.withdrawn] for report in (older, newer))
    withdrawn = [one for one in newer.parts if one.withdrawn]
    had, has = (Counter(one.key for one in parts if one.says) for parts in (before, brought))
    if not (has or withdrawn):
        return older.parts
    # A withdrawal repeats its line, or names an observation that has only one.
    gone = {(one.key, one.says) for one in withdrawn}
    kept = [
        one
        for one in before
        if not ((one.key, one.says) in gone or (had[one.key] == 1 and (one.key, "") in gone))
    ]
    if newer.kind == "document":
        # An edit under a number that an addendum shares does not say which of the two it means.
        replaces = any(has) and not (newer.adds or older.has_addendum)  # a comment alone replaces nothing
        return (*_followed_by([] if replaces else kept, brought), *withdrawn)
    if older.status == "preliminary" and newer.status != "corrected":
        whole = set(has)
    else:
        # Fewer lines than the observation had may be just those that have changed.
        whole = set() if newer.adds else {key for key in has if has[key] >= had[key]}
    return (*_corrected(kept, brought, {key for key in whole if key}), *withdrawn)


def _corrected(kept: Sequence[Part], brought: Sequence[Part], keys: set[str]) -> list[Part]:
    """The observations with these keys are replaced where they stand, since a sentence may run on."""
    if keys.issuperset(one.key for one in kept):
        return list(brought)
    replacements: dict[str, list[Part]] = {one.key: [] for one in kept if one.key in keys}
    further: list[Part] = []
    for one in brought:
        replacements.get(one.key, further).append(one)
    parts: list[Part] = []
    for one in kept:
        parts += replacements.pop(one.key, []) if one.key in keys else [one]
    return _followed_by(parts, further)


def _followed_by(first: Sequence[Part], second: Sequence[Part]) -> list[Part]:
    """An addendum may repeat the report, or come alone. An attachment that was broken may come mended."""
    before, after = ([one for one in parts if not one.attachment] for parts in (first, second))
    old, new = ("\n".join(one.text for one in lines).strip() for lines in (before, after))
    lines = after if old in new else before if new in old else [*before, Part(), *after]
    resent = {one.key for one in second if one.attachment}
    files = [one for one in first if one.attachment and not (one.attachment.is_broken and one.key in resent)]
    return [*lines, *dict.fromkeys([*files, *(one for one in second if one.attachment)])]
