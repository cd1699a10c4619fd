"""The words of a sentence that name a place. Which facility they mean is decided elsewhere."""

import re

from overread.domain.values import Language
from overread.language.mentions.tokens import Token

_LONGEST = 12
_TOWN_ADJECTIVE = re.compile(r"[a-z]{3,}[sc]k(?:a|e|y|ou|em|eho)")
# Endings that mark a town where no capital does: "v chomutove", "v teplicich".
_IN_A_TOWN = re.compile(
    r"(?!budov|hlav|zprav|oprav|stav|priprav|prav|[a-z]*(?:hled|nist))[a-z]{2,}(?:ove|icich|anech|avi|ave|berku|burku)"
)
_NEVER_A_NAME = ("exam", "date", "not_places", "not_exams", "imaging", "study", "comparison", "prepositions")
_NOT_INITIALS = ("exam", "prepositions", "quiet")
_EDGES = ("open", "close", "comma", "dash", "date", "exam", "anatomy", "every")


def with_places(tokens: list[Token], text: str, language: Language) -> list[Token]:
    """The tokens, with each place joined into one that is tagged ``place``."""
    reader = _Reader(tokens, text, language)
    joined = []
    at = 0
    while at < len(tokens):
        first, end = reader.place_at(at) if reader.may_open(tokens[at]) else (at, at)
        if end > at:
            end = reader.with_bracket(end)
            tags = {"place"} | {
                tag for token in tokens[at:end] for tag in token.tags & {"sites", "whole_places"}
            }
            joined.append(
                Token(tokens[first].start, tokens[end - 1].end, tokens[first].word, frozenset(tags))
            )
        else:
            joined.append(tokens[at])
        at = max(end, at + 1)
    return joined


class _Reader:
    def __init__(self, tokens: list[Token], text: str, language: Language) -> None:
        self._tokens, self._text, self._czech = tokens, text, language == "cs"
        self._uncased = self._czech and text.islower()
        self._shouted = text.isupper() and any(len(token.word) > 5 for token in tokens)

    def may_open(self, token: Token) -> bool:
        if token.tags and not (len(token.word) == 1 and token.has("anatomy")):  # "Č." is no cervical spine
            return token.has("prepositions", "sites", "site_words", "whole_places", "again", "earlier")
        return self._text[token.start].isupper() or bool(_TOWN_ADJECTIVE.fullmatch(token.word))

    def place_at(self, at: int) -> tuple[int, int]:
        """The first token and the end of the place that starts here. With none, the end is ``at``."""
        tokens = self._tokens
        if tokens[at].has("whole_places"):
            return at, at + 1
        names_exam = any(token.has("exam") for token in tokens[at + 1 : at + 2])
        if self._czech and names_exam and _TOWN_ADJECTIVE.fullmatch(tokens[at].word):
            return at, at + 1  # "táborská rezonance", if the directory has such a town
        led = tokens[at].has("prepositions")
        first = at + led
        if led and not self._czech and first < len(tokens) and tokens[first].word in ("the", "a", "an"):
            first += 1
        end = self._run(first, led)
        run = tokens[first:end]
        named = any(self._is_name(position, led) for position in range(first, end))
        if any(token.has("sites") for token in run):
            is_place = named or (led and (self._czech or len(run) > 1))
        elif not self._czech and named and len(run) > 1 and run[-1].has("site_words"):
            is_place = True  # "admitted to Elm Valley Memorial"
        else:
            in_body = (
                tokens[at].word == "in" and self._text[tokens[end - 1].start : tokens[end - 1].end].isupper()
            )
            is_place = named and not in_body and (led or self._stands_apart(first, end))
        # A Czech name is in the case that its preposition demands, so the two stay together.
        return (at if self._czech else first, end) if is_place else (at, at)

    def with_bracket(self, end: int) -> int:
        """A town may have its hospital after it in brackets: "ve Lhotě (Okresní nemocnice)"."""
        if end + 2 < len(self._tokens) and self._tokens[end].has("open"):
            last = self.place_at(end + 1)[1]
            inside = self._tokens[end + 1 : last]
            if (
                last < len(self._tokens)
                and self._tokens[last].has("close")
                and any(t.has("sites") for t in inside)
            ):
                return last + 1
        return end

    def _run(self, first: int, led: bool) -> int:
        end = first
        for at in range(first, min(first + _LONGEST, len(self._tokens))):
            token = self._tokens[at]
            initials = end == at > first and self._tokens[at - 1].has("sites") and self._is_initials(token)
            if token.has("sites") or initials or self._is_name(at, led or end > first):
                end = at + 1
            elif token.has("site_words"):
                end = at + 1 if end == at > first and not token.word.startswith("sv") else end
            elif self._czech and not token.has("exam") and _TOWN_ADJECTIVE.fullmatch(token.word):
                continue  # "v lipovské nemocnici", if a site follows
            elif token.word.isdigit() and end == at > first and self._tokens[at - 1].word.startswith("pra"):
                end = at + 1  # a district of Prague
            elif token.word == "a" and self._czech and at == first + 2 and self._tokens[first].has("sites"):
                continue  # "Nemocnice Rudolfa a Stefanie"
            elif at == first or not token.has("inside_names"):
                break
        return end

    def _is_initials(self, token: Token) -> bool:
        """After "FN", "HK" is a town and not an arm."""
        return (
            len(token.word) == 2
            and self._text[token.start : token.end].isupper()
            and not token.has(*_NOT_INITIALS)
        )

    def _is_name(self, at: int, led: bool) -> bool:
        token = self._tokens[at]
        written = self._text[token.start : token.end]
        if self._uncased and at and not token.tags and token.word.isalpha():
            before = self._tokens[at - 1]
            declined = before.word in ("v", "ve") and bool(_IN_A_TOWN.fullmatch(token.word))
            return declined or before.has("sites")
        if not written[0].isupper() or self._text[token.end : token.end + 1].isdigit():
            return False
        if len(written) == 1:  # an initial, as in "Č. Budějovice"
            led = led or (self._czech and at > 0 and self._tokens[at - 1].has("open"))
            return self._text[token.end : token.end + 1] == "." and led and not self._shouted
        if token.has("sites") or token.has(*_NEVER_A_NAME):
            return token.has("sites") and written.isupper() and len(written) <= 3 and not led
        if written.isupper() or at == 0 or not led:
            plain = not token.tags - {"site_words"} or (
                token.has("again", "earlier") and not written.isupper()
            )
            return (
                plain
                and (led or not self._shouted)
                and (at > 0 or written.isupper() or self._before_site(at))
            )
        return self._czech or not token.has("anatomy", "events")

    def _before_site(self, at: int) -> bool:
        return any(token.has("sites") for token in self._tokens[at + 1 : at + 2])

    def _stands_apart(self, first: int, end: int) -> bool:
        """A bare name counts between an exam or its date and the next mark: "CT plic (3/2024, Chomutov)"."""
        before = self._tokens[first - 1] if first else None
        after = self._tokens[end] if end < len(self._tokens) else None
        next_row = before and after and before.has("date") and after.has("exam") and self._czech
        if (
            after
            and not next_row
            and not after.has("close", "comma", "colon", "stop", "dash", "date", "open", "shown")
        ):
            return False
        if before is None:
            return bool(after and after.has("date"))
        if not self._czech:
            return (
                before.has("open", "comma")
                and bool(after and after.has("close", "comma", "date"))
                and (before.has("open") or bool(after and after.has("close")))
            )
        return before.has(*_EDGES) and not (before.has("dash") and after is None)
