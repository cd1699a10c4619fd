"""Which facility a phrase such as "v lipovské nemocnici" means.

A facility fits only if it accounts for every telling word of the phrase, and is picked only if no other
fits as well. No facility is better than a wrong one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import pairwise
from typing import NamedTuple

from overread.assets import terminology
from overread.domain.chart import Facility
from overread.language.vocabulary import Vocabulary, words_of
from overread.priors.place_words import PlaceName, Word, compounds, is_common, mistyped, read_place, same_word
from overread.priors.provider_numbers import numbered, without_numbers

_HOSPITAL = "kinds:hospital"
_INSTITUTIONS = frozenset({_HOSPITAL, "kinds:institute"})  # a clinic or a centre may be a department
_LARGE = frozenset({"traits:university", "traits:military"})
_NOT_A_GENERAL_HOSPITAL = frozenset({"traits:polyclinic", "traits:private", "traits:spa"})
_SMALL_WORDS = frozenset(
    {"a", "v", "ve", "u", "o", "s", "na", "nad", "pod", "pro", "of", "and", "the", "for"}
)


class Fit(NamedTuple):
    """How well a facility answers to a phrase. The greater is the better."""

    all_known: bool
    spelt_right: bool
    kind_possible: bool
    whole_name: bool
    own_words: bool
    """The phrase has all that one of its names adds to its town and its kind."""
    whole_town: bool
    same_kind: bool


@dataclass(frozen=True)
class _Profile:
    names: tuple[tuple[PlaceName, frozenset[str]], ...]
    """Its name and each alias, with those of their words that are not the town's."""
    town: tuple[str, ...]
    river: frozenset[str]
    """What follows "nad" or "na" in the town's name, and is shared with other towns."""
    words: frozenset[str]
    initials: dict[str, frozenset[str]]
    """Each initialism, and the words that it stands for."""
    kinds: frozenset[str]
    owners: frozenset[str]
    traits: frozenset[str]


def pick_facility(place: str, shortlist: Sequence[Facility]) -> str | None:
    """The AE title of the one facility that ``place`` means, or none."""
    if len(by_number := numbered(place, shortlist)) == 1:
        return by_number[0].ae_title
    place, shortlist = without_numbers(place), by_number or shortlist
    fits = {facility.ae_title: found for facility in shortlist if (found := fit(place, facility))}
    if fits:
        top = max(fits.values())
        best = [ae_title for ae_title, found in fits.items() if found == top]
        # "Jičín" is not short for "Nový Jičín" while there is a Jičín, whatever that one lacks.
        borrowed = not (top.whole_town or top.own_words) and any(_is_only_town(place, f) for f in shortlist)
        return best[0] if len(best) == 1 and not borrowed else None
    # "Zdravotní holding, a.s. - Nemocnice Lhota, o.z.": the company, then its hospital or its address.
    picks = {pick_facility(part, shortlist) for part in read_place(place).parts if read_place(part).kinds}
    return found_one.pop() if len(found_one := picks - {None}) == 1 else None


def names_our_own(place: str) -> bool:
    """Whether the writer means their own hospital or the reader's: "u nás", "at your institution"."""
    words = words_of(place)
    terms = list(_our_own().find(words))
    own = {words[at] for term in terms for at in range(term.start, term.end)}
    return {term.meanings for term in terms} in ({("our_own",)}, {("addressee",)}) and not any(
        w.capitalised and w.text not in own for w in read_place(place).words
    )


def names_the_addressee(place: str) -> bool:
    """As in a letter's "u Vás" or "at your hospital"."""
    return _our_own().meanings(words_of(place)) == ["addressee"]


def fit(place: str, facility: Facility) -> Fit | None:
    """None if the phrase cannot mean this facility."""
    phrase, profile = read_place(place), _profile(facility)
    matches = {word: _matches(word, profile) for word in phrase.words}
    typos = {word: _typos(word, profile) for word, found in matches.items() if not found}
    met = frozenset().union(*matches.values(), *typos.values())
    telling = any(
        (found or typos[word]) - profile.river and not is_common(word) for word, found in matches.items()
    )
    whole_town = bool(profile.town) and met.issuperset(profile.town)
    if not (telling or whole_town) or not phrase.traits <= profile.traits:
        return None
    own_words = any(own and own <= met for _, own in profile.names)
    whole_name = any(_says_all_of(name, own, phrase, met, whole_town) for name, own in profile.names)
    strange = [word for word, found in typos.items() if not found]
    # Beside a full name, a word in lower case is a department that the lexicon lacks.
    if strange and (place.islower() or not (whole_name or own_words) or any(w.capitalised for w in strange)):
        return None
    kind_possible = phrase.kinds & _INSTITUTIONS <= profile.kinds
    by_town_alone = met <= set(profile.town)
    if by_town_alone and not whole_name and (not kind_possible or _other_owner(phrase, profile)):
        return None
    same_kind = bool(phrase.kinds & profile.kinds & _INSTITUTIONS)
    return Fit(
        not strange, not any(typos.values()), kind_possible, whole_name, own_words, whole_town, same_kind
    )


def shared_words(place: str, facility: Facility) -> int:
    """How many telling words of the phrase the facility accounts for."""
    profile = _profile(facility)
    return sum(bool(_matches(word, profile)) for word in read_place(place).words if not is_common(word))


def _is_only_town(place: str, facility: Facility) -> bool:
    """Whether the phrase's telling words are this facility's town and nothing more."""
    profile = _profile(facility)
    matches = [_matches(word, profile) for word in read_place(place).words]
    return all(matches) and bool(profile.town) and frozenset().union(*matches) >= set(profile.town)


def _says_all_of(
    name: PlaceName, own: frozenset[str], phrase: PlaceName, met: frozenset[str], town: bool
) -> bool:
    names_town = len(own) < len(name.words)
    described = name.kinds <= phrase.kinds and name.traits <= phrase.traits and name.owners <= phrase.owners
    return (
        described and own <= met and bool(name.words) and (town or not names_town) and bool(own or name.kinds)
    )


def _other_owner(phrase: PlaceName, profile: _Profile) -> bool:
    stated = profile.owners or profile.traits & _LARGE
    return bool(phrase.owners and stated and not phrase.owners & profile.owners)


def _matches(word: Word, profile: _Profile) -> frozenset[str]:
    """The facility's words that this word of the phrase stands for."""
    found = {theirs for theirs in profile.words if theirs[0] == word.text[0] and same_word(word.text, theirs)}
    if word.shortened:
        found.update(theirs for theirs in profile.words if theirs.startswith(word.text))
    if word.acronym or len(word.text) > 3:
        found.update(profile.initials.get(word.text, ()))
    found.update(part for pair in pairwise(profile.town) if compounds(word.text, *pair) for part in pair)
    if found - set(profile.town):  # "Pardubická" in a name is the town's word too
        found.update(town for town in profile.town if any(same_word(theirs, town) for theirs in tuple(found)))
    return frozenset(found)


def _typos(word: Word, profile: _Profile) -> frozenset[str]:
    return frozenset(theirs for theirs in profile.words if mistyped(word.text, theirs))


@lru_cache(maxsize=8192)
def _profile(facility: Facility) -> _Profile:
    town = tuple(word.text for word in read_place(facility.city).words if not word.text.isdigit())
    names = [read_place(name) for name in (facility.name, *facility.aliases)]
    own = [frozenset(word.text for word in name.words if not _is_of_town(word.text, town)) for name in names]
    words = frozenset(word.text for name in (*names, read_place(facility.city)) for word in name.words)
    kinds = frozenset().union(*(name.kinds for name in names))
    traits = frozenset().union(*(name.traits for name in (*names, read_place(facility.city))))
    after_preposition = not _SMALL_WORDS.isdisjoint(words_of(facility.city)[-2:-1]) and len(town) > 1
    named = {word.text for word in names[0].words}
    if not kinds and not traits & _NOT_A_GENERAL_HOSPITAL and not any(own):
        kinds = frozenset({_HOSPITAL})
    return _Profile(
        names=tuple(zip(names, own, strict=True)),
        town=town,
        river=frozenset(town[-1:] if after_preposition and town[0] in named else ()),
        words=words,
        initials=_initials(facility, town, own[0]),
        kinds=kinds,
        owners=frozenset().union(*(name.owners for name in names)),
        traits=traits,
    )


def _is_of_town(word: str, town: tuple[str, ...]) -> bool:
    return any(same_word(word, part) for part in town) or any(compounds(word, *p) for p in pairwise(town))


def _initials(facility: Facility, town: tuple[str, ...], own: frozenset[str]) -> dict[str, frozenset[str]]:
    name = words_of((read_place(facility.name).parts or (facility.name,))[0])
    main = [word for word in name if word not in _SMALL_WORDS]
    without_town = [word for word in main if not _is_of_town(word, town)]
    everything = own | frozenset(town) | {facility.ae_title.lower()}
    spellings = [(name, everything), (main, everything), (without_town, own)]
    found = {"".join(word[0] for word in words): meant for words, meant in spellings if len(words) > 2}
    if len(own) > 1:
        found["".join(word[0] for word in main if word in own)] = own
    if len(town) > 1:
        found["".join(word[0] for word in town)] = frozenset(town)
    return found | {"".join(words_of(facility.ae_title)): everything}


@cache
def _our_own() -> Vocabulary:
    return Vocabulary((key, terminology("places")[key]) for key in ("our_own", "addressee", "not_our_own"))
