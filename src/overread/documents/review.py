"""The review of one document: the council raises signals, checks settle them, and one state results."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import version
from pathlib import Path

from overread.assets import asset
from overread.documents.briefing import system_prompt
from overread.documents.catalogue import Catalogue
from overread.documents.check import CheckReport, Exhibit
from overread.documents.composed import Composed
from overread.documents.connectors import Connectors
from overread.documents.council import CheckedJudge, Judge, seat_judges
from overread.documents.council_tools import council_tools
from overread.documents.pack import Pack
from overread.documents.settling import PHRASES, Settlement, open_findings, overlap
from overread.documents.source import read_source
from overread.domain.documents import DocumentCase, DocumentClaim, DocumentReview, Finding, Vote
from overread.domain.errors import LimitExceeded, OverreadError
from overread.domain.standing import OpenItem, Standing
from overread.domain.trace import Trace
from overread.domain.values import digest
from overread.judges.masking import Mask
from overread.judges.model import Models
from overread.language.detect import detect_language
from overread.search.library import Library
from overread.settings import Settings
from overread.settings.documents import DocumentSettings

MAX_DOCUMENT_CHARACTERS = 500_000
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Opened:
    case: DocumentCase
    pack: Pack
    document: Composed
    exhibit: Exhibit

    @property
    def blank(self) -> bool:
        return not any(char.isalnum() for char in self.document.text)

    def hearing(self) -> CheckedJudge:
        source = self.exhibit.source
        return CheckedJudge(self.pack, self.document, source, Mask(source.patient(self.case.patient)))


class DocumentReviewer:
    """Safe to share between threads. Where a method takes ``pack``, it replaces the case's own."""

    def __init__(self, settings: Settings, models: Models, library: Library) -> None:
        self.catalogue = Catalogue(settings.packs)
        self._settings = settings
        self._models = models
        self._library = library
        self._connectors = Connectors(settings.connectors)

    def judges(self, pack: Pack) -> list[Judge]:
        return seat_judges(pack, self._settings.council, self._models)

    def key(self, case: DocumentCase, *, pack: Pack | None = None) -> str:
        """Covers all that the judges and the checks are given or could search."""
        pack = pack or self.catalogue.pack(case.pack)
        return digest(
            case.model_dump(exclude={"id", "pack"}),
            pack,
            [(judge.name, judge.role, judge.model.identity) for judge in self.judges(pack)],
            self._settings.model_dump(
                include={"language", "terminology_url", *DocumentSettings.model_fields}
            ),
            self._library.guidelines.fingerprint,
            self._connectors.fingerprint,
            self.catalogue.plugin_versions,
            _engine_fingerprint(),
        )

    def review(
        self, case: DocumentCase, *, note: str | None = None, pack: Pack | None = None
    ) -> DocumentReview:
        """``note`` is what a Collector tells the council on a re-judge."""
        opened = self._open(case, pack)
        judges = self.judges(opened.pack)
        heard: Sequence[tuple[Vote, Trace]] = ()
        if judges and not opened.blank:
            names = (name for judge in judges for name in judge.role.tools)
            tools = council_tools(names, opened.exhibit, self._library, self.catalogue, self._connectors)
            heard = opened.hearing().hear(judges, tools, self._settings.language, note)
        return self._conclude(opened, heard, note)

    def check_only(self, case: DocumentCase, *, pack: Pack | None = None) -> DocumentReview:
        """The checks alone, whatever models are configured."""
        return self._conclude(self._open(case, pack), (), None)

    def replay(
        self, case: DocumentCase, stored: DocumentReview, *, pack: Pack | None = None
    ) -> DocumentReview:
        """Validate the stored answers and run the checks again, with no model call."""
        opened = self._open(case, pack)
        hearing = opened.hearing()
        heard = [hearing.again(vote, trace) for vote, trace in zip(stored.votes, stored.traces, strict=True)]
        return self._conclude(opened, heard, stored.note)

    def prompts(self, case: DocumentCase, *, pack: Pack | None = None) -> list[str]:
        """What each judge would be sent, to estimate a run's cost before it starts."""
        opened = self._open(case, pack)
        return [
            system_prompt(opened.pack, judge.name, judge.role, self._settings.language)
            + opened.hearing().prompt(None)
            for judge in self.judges(opened.pack)
        ]

    def _open(self, case: DocumentCase, pack: Pack | None) -> _Opened:
        if len(case.document) > MAX_DOCUMENT_CHARACTERS:
            raise LimitExceeded("the document", MAX_DOCUMENT_CHARACTERS, "characters")
        pack = pack or self.catalogue.pack(case.pack)
        document = Composed(case.document)
        exhibit = Exhibit(
            document=document.text,
            language=case.language or detect_language(document.text),
            source=read_source(case.source),
            settings=self._settings,
            guidelines=self._library.guidelines,
            connectors=self._connectors,
        )
        return _Opened(case, pack, document, exhibit)

    def _run_check(self, opened: _Opened, name: str) -> CheckReport:
        binding, flags = opened.pack.bindings[name], opened.pack.flags_of(name)
        report = CheckReport()
        try:
            check = self.catalogue.check(binding.run or name)
            check(replace(opened.exhibit, parameters=binding.parameters, flags=flags), report)
            _require_spans_inside(report, len(opened.document.text))
        except Exception as error:
            # Another library's message may repeat the patient's words.
            cause = str(error) if isinstance(error, OverreadError) else type(error).__name__
            _log.warning("The check %s did not finish: %s", name, cause)
            length = len(opened.document.text)
            proven = [r for r in report.remarks if r.kind != "verified" and _inside(r.span, length)]
            report = CheckReport(remarks=proven, degraded=True)
            for flag in flags or (name,):
                report.lead(flag, None, PHRASES.both("check-failed", check=name, cause=cause))
        return report

    def _conclude(
        self, opened: _Opened, heard: Sequence[tuple[Vote, Trace]], note: str | None
    ) -> DocumentReview:
        pack = opened.pack
        reports = {} if opened.blank else {name: self._run_check(opened, name) for name in pack.bindings}
        votes = [vote for vote, _ in heard]
        settlement = Settlement(opened.document, pack, reports)
        findings = settlement.findings([signal for vote in votes for signal in vote.signals])
        verified, unverified = settlement.verified(), settlement.unverified()
        scores = dict.fromkeys(pack.scores, 0)
        for report in reports.values():
            scores |= report.scores
        items = open_findings(findings)
        flagged = any(item.blocks for item in items)
        if not items and not opened.blank:
            items += _low_scores(scores, pack)
        away = list(_tools_away(heard))
        items += [
            *_failed_judges(votes),
            *away,
            *_unread(opened),
            *_unexamined(
                [claim for claim in unverified if not _has_defect(claim, findings)]
                if flagged
                else unverified,
                verified,
                votes,
                pack,
            ),
        ]
        clear = PHRASES.both(
            "cleared-by-judges" if unverified else "cleared-by-checks", verified=len(verified)
        )
        return DocumentReview(
            id=opened.case.id,
            pack=pack.name,
            pack_version=pack.version,
            language=opened.exhibit.language,
            standing=Standing.of(items, clear=clear, backed_by_checks=flagged or not (items or unverified)),
            findings=tuple(findings),
            verified=tuple(verified),
            unverified=tuple(unverified),
            scores=scores,
            pass_marks=pack.scores,
            votes=tuple(votes),
            traces=tuple(trace for _, trace in heard),
            fallback=bool(away)
            or any(vote.error for vote in votes)
            or any(report.degraded for report in reports.values()),
            note=note,
        )


def _inside(span: tuple[int, int] | None, length: int) -> bool:
    return span is None or 0 <= span[0] <= span[1] <= length


def _require_spans_inside(report: CheckReport, length: int) -> None:
    spans = [*report.accounted, *(span for remark in report.remarks for span in (remark.span, remark.scope))]
    if not all(_inside(span, length) for span in spans):
        raise OverreadError("it reported a span outside the document")


def _item(kind: str, subject: str, phrase: str, **values: object) -> OpenItem:
    return OpenItem(kind=kind, subject=subject, blocks=False, text=PHRASES.both(phrase, **values))


def _low_scores(scores: dict[str, int], pack: Pack) -> list[OpenItem]:
    low = (name for name, mark in pack.scores.items() if scores[name] < mark)
    return [_item("unsettled", name, "low-score", name=name, score=scores[name]) for name in low]


def _failed_judges(votes: Sequence[Vote]) -> list[OpenItem]:
    failed = (vote for vote in votes if vote.verdict == "failed")
    return [
        _item("judge-failed", vote.role, "judge-failed", role=vote.role, cause=vote.error) for vote in failed
    ]


def _tools_away(heard: Sequence[tuple[Vote, Trace]]) -> Iterator[OpenItem]:
    """A judge that needed an outside tool and never got an answer has not examined what it meant to."""
    for vote, trace in heard:
        answered = {step.tool for step in trace.steps if not step.error}
        away = {step.tool for step in trace.steps if step.error and "connector" in step.error} - answered
        for tool in sorted(away):
            yield _item("unsettled", vote.role, "tool-away", role=vote.role, tool=tool)


def _unread(opened: _Opened) -> Iterator[OpenItem]:
    source = opened.exhibit.source
    if opened.blank:
        yield _item("unexamined", "document", "empty-document")
    if source.empty and not source.unreadable:
        yield _item("unexamined", "source", "empty-source")
    if source.mixes_patients:
        yield _item("unexamined", "source", "several-patients")
    for reference in source.unreadable:
        yield _item("unexamined", reference, "unreadable-source", reference=reference)


def _has_defect(claim: DocumentClaim, findings: Sequence[Finding]) -> bool:
    spans = (finding.span for finding in findings if finding.outcome == "confirmed")
    return any(claim.span and span and overlap(claim.span, span) for span in spans)


def _unexamined(
    unverified: Sequence[DocumentClaim], verified: Sequence[DocumentClaim], votes: Sequence[Vote], pack: Pack
) -> list[OpenItem]:
    """What no check verified is cleared only if, for every flag, some judge has read it and is sure."""
    read = {flag for vote in votes if _stands(vote, pack) for flag in vote.flags}
    if not unverified or read >= pack.flags.keys():
        return []
    phrase = "not-judged" if votes else "unexamined"
    return [_item("unexamined", "document", phrase, unverified=len(unverified), verified=len(verified))]


def _stands(vote: Vote, pack: Pack) -> bool:
    role = pack.roles.get(vote.role.partition("#")[0])
    unsure = (
        role
        and vote.verdict == "pass"
        and vote.confidence is not None
        and vote.confidence < role.pass_confidence
    )
    return vote.verdict != "failed" and not unsure


@cache
def _engine_fingerprint() -> str:
    """Checks, prompts and lexicons are code and data: a change to any of them is another judge."""
    files = [*Path(__file__).parent.rglob("*.py"), *asset("terminology").rglob("*.toml")]
    ours = (path for path in sorted(files) if not path.name.startswith("view"))  # the pages' own words
    return digest(version("overread"), [path.read_text(encoding="utf-8") for path in ours])
