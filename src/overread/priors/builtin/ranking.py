"""From comparisons to places in the policy's lists.

A guess at a prior's region or date may keep that prior. It never dismisses it, nor takes another's place.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date

from overread.domain.chart import Diagnosis, Trigger
from overread.domain.priors import Candidate, Limits
from overread.language.anatomy import named_regions
from overread.language.cues import prose_words
from overread.language.exams import like_modalities
from overread.priors.builtin.clues import Prior, with_own_sentence
from overread.priors.builtin.comparing import Comparison, compare, is_like
from overread.priors.builtin.listing import Entry, Placing, place_all
from overread.priors.builtin.wanted import Wanted, wanted_by

# The list of priors that compare in a way that no region describes.
_UNNAMED = frozenset({""})


def placings(
    wanted: Wanted, limits: Limits, priors: Sequence[Prior], comparisons: Mapping[str, Comparison]
) -> dict[str, Placing]:
    """By each prior's id. One that does not compare has none."""
    listed = [
        prior
        for prior in priors
        if comparisons[prior.candidate.id].comparable is not False and not prior.candidate.only_added
    ]
    known = [_entry(wanted, limits, prior, comparisons[prior.candidate.id]) for prior in listed]
    found = place_all(known, limits, wanted)
    guessed = {
        entry.id: guess
        for prior, entry in zip(listed, known, strict=True)
        if found[entry.id].label != "relevant" and (guess := _presumed(wanted, limits, prior, entry, listed))
    }
    if guessed:
        hopeful = place_all([guessed.get(entry.id, entry) for entry in known], limits, wanted)
        found |= {
            id: replace(hopeful[id], presumed=True) for id in guessed if hopeful[id].label == "relevant"
        }
    return found | {prior.candidate.id: Placing("added") for prior in priors if prior.candidate.only_added}


def placings_by_words(
    trigger: Trigger, diagnoses: Sequence[Diagnosis], limits: Limits, candidates: Sequence[Candidate]
) -> dict[str, Placing]:
    """With no search and no learned habit."""
    wanted = wanted_by(trigger, diagnoses)
    priors = [Prior.of(candidate) for candidate in candidates]
    priors = [with_own_sentence(prior, wanted.reading) or prior for prior in priors]
    return placings(
        wanted, limits, priors, {p.candidate.id: compare(wanted.reading, p.reading) for p in priors}
    )


def _entry(wanted: Wanted, limits: Limits, prior: Prior, comparison: Comparison) -> Entry:
    reading, candidate = prior.reading, prior.candidate
    if comparison.comparable is None:
        regions = wanted.reading.regions or _UNNAMED
        strong = frozenset(region for region in regions if is_like(wanted.reading, reading, region or None))
        sure = False
    elif not comparison.regions:
        regions, strong, sure = _UNNAMED, _UNNAMED, True
    else:
        # An exam of no known modality may be a plain film, which must not push a CT off a short list.
        regions, strong = comparison.regions, comparison.strong
        sure = bool(reading.modality or comparison.chance or not limits.newest_per_region)
    window = candidate.window if prior.date == candidate.date else None
    guessed = candidate.likely_window and prior.date == candidate.date
    first, last = window or (prior.date.window if prior.date and not guessed else (date.min, date.max))
    return Entry(
        candidate.id,
        regions,
        strong,
        sure=sure,
        first=first.toordinal(),
        last=last.toordinal(),
        as_ordered=reading.modality is not None and reading.modality == wanted.reading.modality,
        role=candidate.role,
    )


def _presumed(
    wanted: Wanted, limits: Limits, prior: Prior, entry: Entry, others: Sequence[Prior]
) -> Entry | None:
    """The entry as it most likely is, for an exam that is named loosely."""
    candidate = prior.candidate
    if candidate.availability == "available" and prior.reading.traits & {"procedure", "planning"}:
        # It guided the treatment of this disease, and keeping what we hold costs nobody any work.
        return replace(entry, sure=True) if wanted.diagnosed and not entry.sure else None
    if not (prior.reading.regions if candidate.study else candidate.sentences):
        return None
    guess = entry
    if prior.clue == "clue_sentence" and not entry.strong and prior.reading.modality in like_modalities("CT"):
        # Its findings name a neighbouring organ, which says nothing of where the scan ended.
        widened = replace(prior.reading, regions=_usual_regions(wanted, prior, others))
        if (wider := compare(wanted.reading, widened)).strong:
            guess = _entry(wanted, limits, prior, wider)
    elif not entry.sure:
        likely = [
            prior.reading.regions or frozenset(candidate.regions) or _usual_regions(wanted, prior, others)
        ]
        if not prior.reading.regions and not any(named_regions(prose_words(s)) for s in candidate.sentences):
            likely.append(_usual_regions(wanted, prior, others))
        compared = (compare(wanted.reading, replace(prior.reading, regions=regions)) for regions in likely)
        if (comparison := next((one for one in compared if one.strong), None)) is None:
            return None
        guess = replace(_entry(wanted, limits, prior, comparison), sure=True)
    if window := candidate.likely_window:
        guess = replace(guess, first=window[0].toordinal(), last=window[1].toordinal())
    return None if guess is entry else guess


def _usual_regions(wanted: Wanted, prior: Prior, others: Sequence[Prior]) -> frozenset[str]:
    """A scan that names no region is one of the disease that is being followed, or one more of a series."""
    in_series = any(
        other.reading.modality == prior.reading.modality and other.reading.regions for other in others
    )
    return (
        wanted.reading.regions if prior.reading.modality and (wanted.diagnosed or in_series) else frozenset()
    )
