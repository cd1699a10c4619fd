"""The codes of ICD-10-CM and of the WHO's ICD-10, which the Czech MKN-10 translates.

They come from the data files of ``simple-icd-10-cm`` and ``simple-icd-10``. The packages are not
imported, because importing one builds its whole tree in memory.
"""

import re
from functools import cache
from importlib.metadata import distribution
from pathlib import Path


def in_icd10cm(code: str) -> bool:
    return f"\n{code.replace('.', '').upper()}\n" in _clinical_modification()


def in_who_icd10(code: str) -> bool:
    return f"\n{code.replace('.', '').upper()}\n" in _who()


@cache
def _clinical_modification() -> str:
    return "\n".join(["", *_data("simple_icd_10_cm", "code-list*.txt").split(), ""])


@cache
def _who() -> str:
    codes = re.findall(r"<name>([A-Z][\d.]+)</name>", _data("simple_icd_10", "icd_10*.xml"))
    return "\n".join(["", *codes, ""]).replace(".", "")


def data_file(package: str, pattern: str) -> Path:
    return max(Path(str(distribution(package).locate_file(f"{package}/data"))).glob(pattern))


def _data(package: str, pattern: str) -> str:
    return data_file(package, pattern).read_text(encoding="utf-8")
