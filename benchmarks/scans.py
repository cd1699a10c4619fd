"""How often OCR trusts a page on which it misread a digit, on synthetic scans from clean to poor."""

import os
import random
import re
from collections import Counter

from overread.extract.ocr import read_page
from overread.extract.pdf import read_pdf
from tests.support.scans import saved, scanned

PAGES = 12
QUALITIES = {
    "clean": {},
    "office": {"blur": 0.7, "noise": 40, "skew": 0.8},
    "fax": {"size": 18, "blur": 0.8, "noise": 70, "skew": 1.0},
    "faint": {"size": 16, "blur": 0.9, "noise": 80, "skew": 1.2},
    "poor": {"size": 15, "blur": 1.0, "noise": 90, "skew": 1.5},
}
LETTERS = (
    "Propouštěcí zpráva\nPacientka byla vyšetřena pro kašel a dušnost.\n"
    "CT hrudníku {} v Nemocnici Testov: uzel {} mm.\n"
    "Doporučena kontrola na plicní ambulanci.",
    "Discharge letter\nThe patient was seen for cough and dyspnoea.\n"
    "Chest CT on {} at Sample Hospital: nodule of {} mm.\n"
    "Follow-up in the lung clinic is advised.",
)


def main() -> None:
    chance = random.Random(2)
    for quality, options in QUALITIES.items():
        counts: Counter[str] = Counter()
        started = sum(os.times()[:4])
        for number in range(PAGES):
            day = chance.randint(1, 28), chance.randint(1, 12), chance.randint(2015, 2025)
            text = LETTERS[number % 2].format(
                chance.choice([".", ". ", "/"]).join(map(str, day)), chance.randint(4, 40)
            )
            font = chance.choice(["DejaVuSans.ttf", "DejaVuSerif.ttf", "DejaVuSansMono.ttf"])
            (page,) = read_pdf(saved(scanned(text, font=font, seed=number, **options)), "scan", scans=True)
            reading = read_page(page.scan or b"")
            right = re.findall(r"\d+", reading.text) == re.findall(r"\d+", text)
            counts[
                "to a person" if reading.doubtful else "trusted, right" if right else "TRUSTED, WRONG"
            ] += 1
        print(f"{quality:8}{dict(counts)}, {(sum(os.times()[:4]) - started) / PAGES:.1f} CPU-seconds a page")


if __name__ == "__main__":
    main()
