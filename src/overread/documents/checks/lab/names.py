"""What a summary may call a result, worked out from the names that its source gives it."""

import re
from collections.abc import Iterator

from overread.documents.sources.results import Result
from overread.language.clinical.analytes import analytes, naming
from overread.language.vocabulary import words_of


def own_names(result: Result) -> Iterator[str]:
    """The display names, whole and without a specimen or a gloss. A Czech name also in its other cases."""
    for name in result.names:
        short = re.split(r"[\[(,]| in | of | v ", re.sub(r"^[SPBU][-_]", "", name))[0]
        glosses = [gloss for gloss in re.findall(r"\(([^()]{2,20})\)", name) if gloss.isupper()]
        core = " ".join(word for word in words_of(short) if word not in naming("qualifiers"))
        for spelling in (name, short, core, *glosses):
            words = words_of(spelling)
            known = analytes().meanings(words)
            if len("".join(words)) < 3 or not any(map(str.isalpha, words)) or (known and spelling != name):
                continue
            yield " ".join(words)
            if not known:
                yield _inflected(words)
        if "/" in short and {*words_of(name)} & {*naming("ratio")}:
            yield from _ratios(*short.split("/")[:2])


def _inflected(words: tuple[str, ...]) -> str:
    return " ".join(word.rstrip("aeiouys") + "*" if len(word) > 5 else word for word in words)


def _ratios(*sides: str) -> Iterator[str]:
    """The source's "Albumin/Creatinine" is also "the ratio of albumin to creatinine"."""
    dropped = {*naming("qualifiers"), *naming("ratio")}
    top, bottom = (_inflected(tuple(w for w in words_of(side) if w not in dropped)) for side in sides)
    if top and bottom:
        yield from (form.format(top, bottom) for form in naming("ratio_forms"))
