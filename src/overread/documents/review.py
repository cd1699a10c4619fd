"""The review of one document, the same for every pack: claims, evidence, checks, judges, and one state."""

import copy
import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from overread.assets import code_fingerprint
from overread.documents.briefing import system_prompt
from overread.documents.catalogue import Catalogue
from overread.documents.check import CheckReport, Exhibit
from overread.documents.composed import Composed
from overread.documents.connectors import Connectors
from overread.documents.council import Council, Judge, seat_judges
from overread.documents.council_tools import council_tools
from overread.documents.judging import ENTAILMENT, LOCAL_JUDGE, UNSUPPORTED, Account, ClaimJudge, as_words
from overread.documents.local_judge import LocalJudge
from overread.documents.pack import Pack
from overread.documents.settling import Settlement
from overread.documents.source import Source, read_source
from overread.documents.state import PHRASES, council_passes, standing_of, unheard, unread
from overread.domain.documents import DocumentCase, DocumentReview, Vote
from overread.domain.errors import LimitExceeded, OverreadError
from overread.domain.trace import Trace
from overread.domain.values import digest
from overread.judges.entailment import entailments
from overread.judges.masking import Mask
from overread.judges.model import Models
from overread.language.detect import detect_language
from overread.search.library import Library
from overread.settings import Settings
from overread.settings.documents import DocumentSettings
from overread.store.labels import is_ai_note

MAX_DOCUMENT_CHARACTERS = 500_000
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Opened:
    case: DocumentCase
    pack: Pack
    document: Composed
    exhibit: Exhibit
    reports: dict[str, CheckReport] = field(default_factory=dict)

    @property
    def blank(self) -> bool:
        return not any(char.isalnum() for char in self.document.text)

    def council(self, account: Account) -> Council:
        source = self.exhibit.source
        prose = [self.document.text, *(passage.text for passage in source.passages)]
        mask = Mask(source.patient(self.case.patient), prose=prose)
        return Council(self.pack, self.document, source, mask, account.with_evidence())


class DocumentReviewer:
    """Safe to share between threads. Where a method takes ``pack``, it replaces the case's own."""

    def __init__(self, settings: Settings, models: Models, library: Library) -> None:
        self.catalogue = Catalogue(settings.packs)
        local = entailments(settings)
        self.claim_judge: ClaimJudge | None = LocalJudge(local, library.embed) if local else None
        self._settings = settings
        self._models = models
        self._library = library
        self._connectors = Connectors(settings.connectors)

    def reseated(self, settings: Settings, models: Models) -> Self:
        """With another council. It shares the local judge, which is slow to load."""
        reviewer = copy.copy(self)
        reviewer._settings, reviewer._models = settings, models
        return reviewer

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
                include={"language", "terminology_url", "ai_markers", *DocumentSettings.model_fields}
            ),
            self.claim_judge and (self.claim_judge.identity, self._settings.embeddings),
            self._library.guidelines.fingerprint,
            self._connectors.fingerprint,
            self.catalogue.plugin_versions,
            code_fingerprint("documents", "language", "extract", "store"),
        )

    def review(
        self, case: DocumentCase, *, note: str | None = None, pack: Pack | None = None
    ) -> DocumentReview:
        """``note`` is what a Collector tells the council on a re-judge."""
        opened, account = self._judged_locally(case, pack)
        judges = self.judges(opened.pack)
        heard: Sequence[tuple[Vote, Trace]] = ()
        if judges and not opened.blank:
            names = (name for judge in judges for name in judge.role.tools)
            tools = council_tools(names, opened.exhibit, self._library, self.catalogue, self._connectors)
            heard = opened.council(account).vote(judges, tools, self._settings.language, note)
        return self._conclude(opened, account, heard, note)

    def check_only(self, case: DocumentCase, *, pack: Pack | None = None) -> DocumentReview:
        """The checks alone, whatever models are configured."""
        return self._conclude(*self._checked(case, pack))

    def review_locally(self, case: DocumentCase) -> DocumentReview:
        """The checks and the local judge, so that nothing leaves this machine for a model."""
        return self._conclude(*self._judged_locally(case, None))

    def replay(
        self, case: DocumentCase, stored: DocumentReview, *, pack: Pack | None = None
    ) -> DocumentReview:
        """Validate the stored answers and run the checks again, with no model call."""
        opened, account = self._checked(case, pack)
        account.recall(stored)
        council = opened.council(account)
        traces = (trace for trace in stored.traces if trace.task != ENTAILMENT)
        heard = [council.again(vote, trace) for vote, trace in zip(stored.votes, traces, strict=True)]
        return self._conclude(opened, account, heard, stored.note)

    def prompts(self, case: DocumentCase, *, pack: Pack | None = None) -> list[str]:
        """What each judge would be sent, to estimate a run's cost before it starts."""
        opened, account = self._checked(case, pack)
        prompt, language = opened.council(account).prompt(None), self._settings.language
        return [
            system_prompt(opened.pack, j.name, j.role, language) + prompt for j in self.judges(opened.pack)
        ]

    def _judged_locally(self, case: DocumentCase, pack: Pack | None) -> tuple[_Opened, Account]:
        opened, account = self._checked(case, pack)
        if self.claim_judge and UNSUPPORTED in opened.pack.flags and not opened.blank:
            account.ask(self.claim_judge)
        return opened, account

    def _checked(self, case: DocumentCase, pack: Pack | None) -> tuple[_Opened, Account]:
        opened = self._open(case, pack)
        if not opened.blank:
            opened.reports.update({name: self._run_check(opened, name) for name in opened.pack.bindings})
        return opened, Account(opened.document, opened.exhibit.reading, opened.reports.values())

    def _open(self, case: DocumentCase, pack: Pack | None) -> _Opened:
        if len(case.document) > MAX_DOCUMENT_CHARACTERS:
            raise LimitExceeded("the document", MAX_DOCUMENT_CHARACTERS, "characters")
        pack = pack or self.catalogue.pack(case.pack)
        document, source = Composed(case.document), self._source(case)
        # "Stable." is in the language of its source.
        spoken = detect_language(source.passages[0].text if source.passages else "")
        exhibit = Exhibit(
            document=document.text,
            language=case.language or detect_language(document.text, spoken),
            source=source,
            settings=self._settings,
            guidelines=self._library.guidelines,
            connectors=self._connectors,
        )
        return _Opened(case, pack, document, exhibit)

    def _source(self, case: DocumentCase) -> Source:
        """Without any earlier AI-written note, which would bear out its own inventions."""
        source = read_source(case.source)
        kept = [one for one in source.resources if not is_ai_note(one, self._settings.ai_markers)]
        if len(kept) < len(source.resources):
            return replace(read_source(kept), partial=True)
        return replace(source, partial=True) if case.gaps else source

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
        self,
        opened: _Opened,
        account: Account,
        heard: Sequence[tuple[Vote, Trace]] = (),
        note: str | None = None,
    ) -> DocumentReview:
        pack, given = opened.pack, opened.document.given
        reports = opened.reports | {LOCAL_JUDGE: account.leads()}
        local = [account.trace] if account.trace else []
        failures = list(unheard(heard, local))
        votes = [vote for vote, _ in heard]
        settlement = Settlement(opened.document, pack, reports)
        findings = settlement.findings([signal for vote in votes for signal in vote.signals])
        claims = [] if opened.blank else account.claims(findings, council_passes=council_passes(votes, pack))
        verified = settlement.verified()
        scores = dict.fromkeys(pack.scores, 0)
        for report in reports.values():
            scores |= report.scores
        gaps = [*failures, *unread(opened.exhibit.source, opened.case.gaps, blank=opened.blank)]
        return DocumentReview(
            id=opened.case.id,
            pack=pack.name,
            pack_version=pack.version,
            language=opened.exhibit.language,
            standing=standing_of(pack, findings, claims, scores, gaps, voted=bool(votes)),
            findings=tuple(findings),
            verified=(*verified, *(as_words(claim, given) for claim in claims if claim.passed_locally)),
            unverified=tuple(
                as_words(claim, given) for claim in claims if claim.status in ("raised", "open")
            ),
            claims=tuple(claims),
            scores=scores,
            pass_marks=pack.scores,
            votes=tuple(votes),
            traces=(*(trace for _, trace in heard), *local),
            fallback=bool(failures) or any(report.degraded for report in reports.values()),
            note=note,
        )


def _inside(span: tuple[int, int] | None, length: int) -> bool:
    return span is None or 0 <= span[0] <= span[1] <= length


def _require_spans_inside(report: CheckReport, length: int) -> None:
    spans = [
        *report.accounted,
        *(span for span, _ in report.reservations),
        *(span for remark in report.remarks for span in (remark.span, remark.scope)),
    ]
    if not all(_inside(span, length) for span in spans):
        raise OverreadError("it reported a span outside the document")
