"""What a report's title and byline say: which exam it is the result of, and whether a name is a person's."""

from functools import cache

from overread.assets import terminology
from overread.language.exams import is_imaging, read_exam
from overread.language.vocabulary import Vocabulary, words_of


@cache
def _vocabulary() -> Vocabulary:
    return Vocabulary(terminology("report_titles").items())


def is_not_a_result(title: str) -> bool:
    """Whether it is that of a request, a consent or a cancellation."""
    return "not_a_result" in _vocabulary().meanings(words_of(title))


def names_an_exam(title: str) -> bool:
    return is_imaging(title) and read_exam(title).modality is not None


def is_person(name: str) -> bool:
    return "person" in _vocabulary().meanings(words_of(name))
