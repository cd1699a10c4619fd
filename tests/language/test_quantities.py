from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from overread.language.quantities import convert, find_numbers, find_quantities, read_unit

quick = settings(max_examples=150, derandomize=True, deadline=None)


@pytest.mark.parametrize(
    ("language", "text", "values"),
    [
        ("en", "1,000 then 2.5, .5 and 1½", ["1000", "2.5", "0.5", "1.5"]),
        ("en", "twenty-five, one hundred and twelve", ["25", "112"]),
        ("en", "a thousand or fifteen hundred", ["1000", "1500"]),
        ("en", "two fifty, one oh five, one twenty five", ["250", "105", "125"]),
        ("en", "twelve point five; two and a half", ["12.5", "2.5"]),
        ("en", "at this point one pill", ["1"]),
        ("en", "in nineteen ninety eight, since twenty oh five", ["1998", "2005"]),
        ("en", "in twenty thirty minutes, twenty twenty vision", ["20", "30", "20", "20"]),
        ("en", "two and three", ["2", "3"]),
        ("en", "B12, A1c and a PET set", []),
        ("cs", "2,5 a 1 000", ["2.5", "1000"]),
        ("cs", "pětadvacet, dvě stě padesát, pět set", ["25", "250", "500"]),
        ("cs", "dva a půl, nula celá pět", ["2.5", "0.5"]),
        ("cs", "ten pacient", []),
    ],
)
def test_numbers(language, text, values):
    assert [n.value for n in find_numbers(text, language)] == [Decimal(v) for v in values]


@pytest.mark.parametrize(
    ("language", "text", "words", "unit"),
    [
        ("en", "take 40mg daily", "40mg", "mg"),
        ("en", "forty , uh , milligrams", "forty , uh , milligrams", "mg"),
        ("en", "glucose 88 mg/dL.", "88 mg/dL", "mg/dl"),
        ("en", "400 to 600 mg", "400 to 600 mg", "mg"),
        ("en", "half a gram", "half a gram", "g"),
        ("cs", "Letrox 50 µg ráno", "50 µg", "mcg"),
        ("cs", "bere sto miligramů", "sto miligramů", "mg"),
    ],
)
def test_units(language, text, words, unit):
    [found] = find_quantities(text, language)
    assert (text[slice(*found.span)], found.unit.name) == (words, unit)


def test_an_ambiguous_comma_keeps_both_readings():
    assert find_numbers("1,500", "en")[0].readings == (1500, Decimal("1.5"))
    assert find_numbers("1,500", "cs")[0].readings == (Decimal("1.5"), 1500)


def test_conversion_stays_within_a_kind():
    assert convert(Decimal("0.5"), read_unit("g"), read_unit("milligrams")) == 500
    assert convert(Decimal(13), read_unit("g/dL"), read_unit("g/L")) == 130
    assert convert(Decimal(5), read_unit("mg"), read_unit("ml")) is None


def spell(number):
    small = (
        "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
        "fifteen sixteen seventeen eighteen nineteen"
    )
    if number < 20:
        return small.split()[number]
    if number < 100:
        tens = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
        head, rest = tens[number // 10 - 2], number % 10
    elif number < 1000:
        head, rest = f"{spell(number // 100)} hundred", number % 100
    else:
        head, rest = f"{spell(number // 1000)} thousand", number % 1000
    return f"{head} {spell(rest)}" if rest else head


@quick
@given(st.integers(0, 999_999))
def test_any_spelled_number_reads_back(number):
    [found] = find_quantities(f"take {spell(number)} units", "en")
    assert found.number.value == number


PIECES = [
    "1",
    "000",
    ",",
    ".",
    " ",
    "\n",
    "-",
    "/",
    "½",
    "²",
    "mg",
    "u",
    "one",
    "sto",
    "point",
    "and",
    "half",
]


@quick
@given(st.text() | st.lists(st.sampled_from(PIECES)).map("".join), st.sampled_from(["cs", "en"]))
def test_spans_are_ordered_and_inside_any_text(text, language):
    edges = [edge for found in find_quantities(text, language) for edge in found.span]
    assert edges == sorted(edges)
    assert all(0 <= edge <= len(text) for edge in edges)
