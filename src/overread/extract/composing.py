"""Unicode form NFC for text from outside."""

import re
import unicodedata

_MARKS_OR_SYMBOLS = re.compile(r"[^\x00-\u02ff\w\s]{30}")


def compose(text: str) -> str:
    """NFC in linear time.

    Python sorts a run of combining marks in quadratic time, so a run that no language has is broken up
    with a grapheme joiner, as the stream-safe format of UAX 15 does.
    """
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", _MARKS_OR_SYMBOLS.sub(_break_run, text))


def _break_run(run: re.Match[str]) -> str:
    is_mark = unicodedata.combining(unicodedata.normalize("NFD", run[0][-1])[-1])
    return run[0] + "\u034f" if is_mark else run[0]
