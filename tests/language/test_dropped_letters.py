import pytest

from overread.language.dropped_letters import restored
from overread.language.exams import read_exam


@pytest.mark.parametrize(
    "name",
    [
        "CT HRUDNÍKU A BŘICHA",
        "MR krční páteře",
        "UZ štítné žlázy",
        "CT krku",
        "MR mozek",
        "MR vnitřního ucha",
    ],
)
def test_an_exam_keeps_its_regions_through_latin_1(name):
    assert read_exam(restored(name.encode("latin-1", "ignore").decode("latin-1"))) == read_exam(name)
