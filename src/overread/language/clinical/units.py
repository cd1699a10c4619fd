"""Units in UCUM and as laboratories write them (``10*9/L``, ``×10⁹/l``, ``µkat/l``), and their conversion."""

import re
from collections.abc import Iterator
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

from overread.assets import terminology
from overread.language.folding import fold
from overread.language.quantities import Unit, read_unit

AMOUNTS = ("mass", "units", "volume", "substance", "equivalents")
"""What a dose is given in, as against a concentration."""
_SPELLING = str.maketrans("µμ⁰¹²³⁴⁵⁶⁷⁸⁹", "uu0123456789", "[] \u00a0")
_POWER = re.compile(r"[x×*·.]?10[\^*e]?(\d\d?)")
_BODY_SURFACE = re.compile(r"(?:/|per)\{?1[.,]73.*|\{[^{}]*\}")
_PART = r"(?:[^\W\d_]{1,14}+(?:[3³](?!\d))?|%)"
_WRITTEN = re.compile(
    r"[ \u00a0\u202f]?(?P<top>(?!per |na |za )(?:(?:[x×*·.] ?)?"
    rf"10(?:[\^*e]\d\d?|[⁰¹²³⁴⁵⁶⁷⁸⁹]{{1,2}}|(?:9|12)(?=/))|mm hg|{_PART}))?"
    rf"(?P<bottom>(?: ?/ ?| ?per | ?na | za ){_PART})?(?P<surface>(?:/| per )1[.,]73 ?m\^?[2²]?)?"
)
_UNITS_A_KATAL = Decimal(60_000_000)


class Substance(NamedTuple):
    """What ties its mass, its moles and its equivalents together. Zero where it is not known."""

    molar_mass: Decimal = Decimal(0)
    valence: int = 0


def in_unit(
    value: Decimal, unit: Unit | None, to: Unit | None, substance: Substance | None = None
) -> Iterator[Decimal]:
    """Each way to write the value in another unit. A figure without a unit is taken to be in the other's."""
    if unit is None or to is None:
        yield value
        if unit and unit.kind == "count/volume":
            yield value * unit.size / 1_000_000  # "96,000" is a count in a microlitre
        elif to and to.kind == "share" and value < 1:
            yield value * 100
        return
    mass, valence = substance or Substance()
    moles = {"substance": Decimal(1), "mass": mass, "equivalents": Decimal(valence)}
    activity = {"activity": Decimal(1), "units": _UNITS_A_KATAL}
    (ours, _, below), (theirs, _, their_below) = unit.kind.partition("/"), to.kind.partition("/")
    for scale in ({ours: Decimal(1)}, moles, activity) if below == their_below else ():
        if scale.get(ours) and scale.get(theirs):
            yield value * unit.size / to.size * scale[theirs] / scale[ours]
            return


@lru_cache(maxsize=1_000)
def lab_unit(text: str) -> Unit | None:
    spelt = _BODY_SURFACE.sub("", re.sub(r"(?:^| )(?:per|na|za) ", "/", fold(text)).translate(_SPELLING))
    top, slash, bottom = spelt.partition("/")
    if not slash:
        return _part(top) if top else None
    power = 9 if text.startswith("G/") else terminology("analytes")["units"]["counts"].get(top)
    above, below = _part(top) if power is None else _unit("count", power), _part(bottom)
    return Unit(spelt, f"{above.kind}/{below.kind}", above.size / below.size) if above and below else None


def unknown_unit(text: str) -> Unit:
    """One that equals itself alone."""
    name = fold(text).replace(" ", "")
    return Unit(name, name, Decimal(1))


def _unit(kind: str, power: int = 0) -> Unit:
    return Unit(kind, kind, Decimal(1).scaleb(power))


def _part(text: str) -> Unit | None:
    table = terminology("analytes")["units"]
    if power := _POWER.fullmatch(text):
        return _unit("count", int(power[1]))
    if text in table["others"]:
        return _unit(*table["others"][text])
    for base, kind in table["bases"].items():
        if text.endswith(base) and (prefix := text.removesuffix(base)) in table["prefixes"]:
            return _unit(kind, table["prefixes"][prefix])
    return read_unit(text)


def unit_at(text: str, at: int) -> tuple[Unit | None, int]:
    """The unit that follows a number, and where it ends. ``text`` is folded."""
    found = _WRITTEN.match(text, at)
    for end in (found.end(), found.end("top")) if found else ():
        written = text[at:end].strip() if end > at else ""
        if written not in terminology("analytes")["units"]["words"] and (unit := lab_unit(written)):
            return unit, end
        if "/" in written:
            return unknown_unit(written), end
    return None, at
