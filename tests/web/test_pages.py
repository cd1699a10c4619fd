"""The view's pages as HTML, and the words and geometry behind them. tests/browser/ has them in use."""

import html
import json
import re
import warnings
from datetime import date, timedelta
from string import Formatter
from zoneinfo import ZoneInfo

import httpx2
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from overread.assets import terminology
from overread.domain.dates import PartialDate
from overread.domain.priors import Candidate, Verdict
from overread.domain.trace import JudgeIdentity, Trace
from overread.priors.state import ActivePrior
from overread.service.progress import Progress
from overread.service.worklist import CaseRow
from overread.web.app import create_app
from overread.web.pages.marking import runs
from overread.web.pages.rendering import WEB
from overread.web.pages.timeline import draw
from overread.web.pages.words import CATALOGUES, Words
from tests.support.hospital import CHEST_IN_LIPOV, TODAY, act, order, outside, report, settings_in, study
from tests.support.passages import SENTENCE, leave_unexplained
from tests.support.scans import saved
from tests.support.serving import InProcess
from tests.support.view import board, new_case, new_document, stored, token_for
from tests.support.web import bearer

CS, EN = (Words(language, ZoneInfo("Europe/Prague")) for language in ("cs", "en"))


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with InProcess(settings_in(tmp_path_factory.mktemp("pages"), poll=False), today=TODAY) as running:
        yield running


def get(site, path, role="collector", **query):
    headers = {"Accept": "text/html"}
    reply = site.http(role).get(path, params=query or None, headers=headers, follow_redirects=True)
    return reply.raise_for_status().text


def panels(page):
    return {html.unescape(url) for url in re.findall(r'data-(?:panel|load)="([^"]+)"', page)}


def test_a_reader_is_offered_no_action_on_any_page_or_panel(site):
    for case in (new_case(site), new_document(site)):
        assert "data-post" in get(site, case.path)
        waiting, seen = {case.path, "/", "/problems"}, set()
        while waiting:
            seen.add(path := waiting.pop())
            page = get(site, path, "reader")
            assert "data-post" not in page, path
            waiting |= panels(page) - seen
        assert len(seen) > 6
    assert site.http("reader").get(f"{case.path}/add-prior").status_code == 403


@pytest.mark.parametrize("state", ["failed", "waiting", "cancelled"])
def test_an_earlier_result_is_not_shown_as_the_state_of_a_case_that_has_none(site, state):
    case = new_case(site, report("d1", "Bez obtíží."))
    assert "Cleared" in get(site, case.path)
    site.service.worklist.change(case.id, progress=Progress(stage=state))
    page = get(site, case.path)
    assert "Cleared" not in page
    assert ("/retry" in page) == (state != "cancelled")


def test_a_closed_case_is_listed_apart_and_takes_no_action(site):
    case = new_case(site, trigger=order(day="2026-01-20"))
    site.service.worklist.change(case.id, opened=date(2026, 1, 10))
    assert case.name not in get(site, "/", show="all")
    assert case.name in get(site, "/", show="all", closed=1)
    assert "data-post" not in get(site, case.path)


def test_a_long_history_is_cut_only_of_studies_that_we_hold(site):
    held = [study(f"s{year}", "RTG kolene", f"{year}-05-05") for year in range(2005, 2025)]
    case = new_case(site, *held, study("away", "RTG kolene", "1999-05-05", status="registered"))
    short, whole = (re.findall(r"<h3 .*?(\d{4})</span>", get(site, case.path, whole=n)) for n in (0, 1))
    assert (short[:2], len(short), len(whole)) == (["1999", "2024"], 13, 21)


def test_each_look_is_audited_and_a_poll_is_none(site):
    case = new_case(site, trigger=board("MDT audit"))

    def looks():
        events = site.service.store.search("AuditEvent", {"patient": f"Patient/{case.patient}"})
        return sum(event["subtype"][0]["code"] == "look" for event in events)

    for path in (case.path, f"{case.path}/history", f"/boards/{case.id}", f"{case.path}/revision"):
        get(site, path)
    assert looks() == 3


def test_only_the_cases_own_reports_can_be_opened_and_only_while_they_are_the_patients(site):
    case, other = new_case(site), new_case(site)
    own, client = f"DocumentReference/{case.patient}-d1", site.http("reader")
    assert "v Lipově" in get(site, f"{case.path}/report", reference=own)
    for route in ("report", "original"):
        assert client.get(f"{other.path}/{route}", params={"reference": own}).status_code == 404
    site.load(report(f"{case.patient}-d1", f"{CHEST_IN_LIPOV} Somebody else's.", subject=other.patient))
    assert client.get(f"{case.path}/report", params={"reference": own}).status_code == 404
    evidence = get(site, f"{case.path}/priors/{outside(stored(site, case))}")
    assert "cannot be had now" in evidence
    assert "Somebody else" not in evidence


def test_a_fax_that_no_browser_opens_is_shown_page_by_page(site):
    page = Image.new("L", (40, 60))
    fax = saved(page, "tiff", save_all=True, append_images=[page])
    case = new_case(site, report("d1", fax, content_type="image/tiff"))
    query = {"reference": f"DocumentReference/{case.patient}-d1"}
    assert get(site, f"{case.path}/report", **query).count('<img class="scan"') == 2
    second, third = (
        site.http("reader").get(f"{case.path}/original", params=query | {"page": n}) for n in (2, 3)
    )
    assert (second.content[:4], third.status_code) == (b"\x89PNG", 404)


def test_an_original_that_could_run_a_script_is_only_downloaded(site):
    case = new_case(site, report("d1", f"<p>{CHEST_IN_LIPOV}</p><script></script>", content_type="text/html"))
    query = {"reference": f"DocumentReference/{case.patient}-d1"}
    headers = site.http("reader").get(f"{case.path}/original", params=query).headers
    assert headers["Content-Type"] == "application/octet-stream"
    assert headers["Content-Disposition"].startswith("attachment")


def test_paging_reaches_each_case_once_soonest_first(site):
    days = [TODAY + timedelta(days=number) for number in range(120)]
    with site.service.database.write() as connection:
        for day in reversed(days):
            fields = {
                "kind": "exam",
                "progress": Progress(stage="done"),
                "title": "paged",
                "day": PartialDate(day),
            }
            site.service.worklist.add(connection, CaseRow(id=f"r{day}", opened=TODAY, **fields))
    found, onward = [], ["/?show=all&q=paged"]
    while onward:
        page = get(site, html.unescape(onward[0]))
        found += re.findall(r'id="open-r([\d-]+)"', page)
        onward = re.findall(r'href="([^"]+)">Next', page)
    assert found == [str(day) for day in days]
    assert f"open-r{days[50]}" in get(site, html.unescape(re.findall(r'href="([^"]+)">Previous', page)[0]))


def test_the_next_case_passes_over_cleared_ones_and_a_colleagues(site):
    first, cleared, taken, free = (
        new_case(site, trigger=order(day=f"2027-01-0{day}")) for day in range(1, 5)
    )
    site.service.actions.decide(act(stored(site, cleared)), outside(stored(site, cleared)), "not-relevant")
    site.service.actions.take(act(stored(site, taken)))
    onward = [site.http("collector").get(f"{case.path}/next").headers["Location"] for case in (first, free)]
    assert onward == [free.path, "/"]


def test_a_board_holds_its_own_sitting_only(site):
    one, two = (new_case(site, trigger=board("MDT jaterní")) for _ in range(2))
    later = new_case(site, trigger=board("MDT jaterní", "2026-03-12"))
    page = get(site, f"/boards/{one.id}")
    assert [case.name in page for case in (one, two, later)] == [True, True, False]


def test_the_whole_board_is_linked_by_its_own_address(site):
    case = new_case(site, trigger=board("MDT odkaz"))
    address = site.http("reader").get(f"/boards/{case.id}").headers["Location"]
    for page in (get(site, case.path), get(site, "/", q=case.name)):
        assert re.findall(r'href="(/boards/[^"]+)"', page) == [address]


@pytest.mark.parametrize(("language", "name"), [("cs", "Zobrazovací vyšetření"), ("en", "Imaging exam")])
def test_a_passage_with_no_modality_is_not_named_by_a_stray_word(site, monkeypatch, language, name):
    leave_unexplained(monkeypatch, exam="měřilo", modality=None)
    case, headers = new_case(site, report("d1", SENTENCE)), bearer(token_for(site)[0])
    page = site.http().get(case.path, params={"lang": language}, headers=headers).text
    assert "měřilo" not in page
    assert "2025" in re.search(r"(Probably|Nejspíš):.*", page)[0]
    body = json.loads(re.search(r"""/priors" data-body='([^']+)'""", page)[1])
    body["seen"] = stored(site, case).head
    added = site.http().post(f"/api{case.path}/priors", json=body, headers=headers).json()
    assert [(one["description"], one["modality"], one["date"]) for one in added["priors"]] == [
        (name, None, "2025-11")
    ]


def test_a_dismissed_finding_stays_on_the_page_with_the_way_back(site):
    case = new_document(site)
    finding = stored(site, case).active.document.reviewed.review.findings[0]
    site.service.actions.rule(act(stored(site, case)), finding.id, "no-defect")
    settled = get(site, case.path).partition('id="settled"')[2].partition("</details>")[0]
    assert f'id="finding-{finding.id}"' in settled
    assert '"label": null' in settled


def test_a_prior_s_log_has_the_call_that_read_its_report_among_others(site, monkeypatch):
    case, judge = new_case(site), JudgeIdentity(kind="model", name="some", version="1")
    own, other = (f"DocumentReference/{case.patient}-{name}" for name in ("d1", "d2"))
    calls = [
        Trace(task="mentions", judge=judge, subject=subject, input=words)
        for subject, words in ((f"{other}\n{own}", "Both reports."), (other, "Only the other."))
    ]
    monkeypatch.setattr(site.service.case_records, "traces_behind", lambda _case: calls)
    log = get(site, f"{case.path}/priors/{outside(stored(site, case))}/log")
    assert [call.input in log for call in calls] == [True, False]


def test_the_api_s_description_is_built_without_a_warning(site):
    with warnings.catch_warnings(action="error"):
        create_app(site.service, site.server.jobs, ready=dict).openapi()


def test_the_language_follows_the_browser_until_a_person_chooses(site):
    headers = {"Authorization": f"Bearer {token_for(site)[0]}", "Accept-Language": "de, cs;q=0.8"}
    with httpx2.Client(base_url=site.url, headers=headers, trust_env=False) as client:
        shown = [
            re.search(r'<html lang="(..)"', client.get(path).text)[1] for path in ("/", "/?lang=en", "/")
        ]
    assert shown == ["cs", "en", "en"]


@pytest.mark.parametrize("language", ["cs", "en"])
@pytest.mark.parametrize("pack", terminology("phrases/view_examples"))
def test_each_workbench_example_is_flagged(site, pack, language):
    pasted = {name: texts[language] for name, texts in terminology("phrases/view_examples")[pack].items()}
    assert "Flagged" in site.http("reader").post("/workbench/checks", json=pasted | {"pack": pack}).text


@pytest.mark.parametrize(
    "source", ["Test\tResult\tRange\nSodium\t129\t135-145", "OBX|1|NM|^Sodium||129||135-145"]
)
def test_the_workbench_reads_pasted_results(site, source):
    pasted = {"pack": "lab-summary", "source": source, "document": "Your sodium is 139. Call your doctor."}
    assert "Flagged" in site.http("reader").post("/workbench/checks", json=pasted).text


def test_the_workbench_refuses_a_path_as_its_pack_and_says_when_json_is_broken(site):
    def check(**pasted):
        return site.http("reader").post("/workbench/checks", json={"document": "Open at 9."} | pasted)

    assert check(pack="./packs/core", source="").status_code == 400
    assert "not valid" in check(pack="core", source='{"opens": ').text


def test_static_files_are_open_revalidated_and_only_ours(site):
    reply = site.http().get("/static/js/main.js")
    assert reply.headers["Content-Type"].startswith("text/javascript")
    assert site.http().get(reply.url, headers={"If-None-Match": reply.headers["ETag"]}).status_code == 304
    assert site.http().get("/static/%2e%2e/pages/words.py").status_code == 404


def test_every_phrase_is_in_both_languages_with_the_same_blanks():
    phrases = [item for name in CATALOGUES for item in terminology(f"phrases/{name}").items()]
    assert len(phrases) == len(dict(phrases))
    for key, texts in phrases:
        forms = [
            form
            for text in (texts["cs"], texts["en"])
            for form in ([text] if isinstance(text, str) else text)
        ]
        assert (
            len({frozenset(field for _, field, _, _ in Formatter().parse(form) if field) for form in forms})
            == 1
        ), key
    templates = "".join(path.read_text(encoding="utf-8") for path in (WEB / "templates").rglob("*.html"))
    assert set(re.findall(r"""\bt\(["']([\w-]+)["'][,)]""", templates)) <= dict(phrases).keys()


def test_plurals_and_dates_are_those_of_each_language():
    assert [CS("cases", n=n) for n in (0, 1, 3, 5, 1200)] == [
        "0 případů",
        "1 případ",
        "3 případy",
        "5 případů",
        "1\xa0200 případů",
    ]
    assert [EN("cases", n=n) for n in (1, 1200)] == ["1 case", "1,200 cases"]
    dates = [PartialDate(text) for text in ("2024", "2024-03", "2024-03-02")]
    assert [words.date(day).replace("\xa0", " ") for words in (CS, EN) for day in dates] == [
        *("2024", "březen 2024", "2. 3. 2024"),
        *("2024", "March 2024", "2 Mar 2024"),
    ]
    assert CS.cause("the patient is not in the store") == "Pacient zatím není v úložišti nemocnice."


@given(
    st.text(max_size=30), st.lists(st.none() | st.tuples(st.integers(0, 35), st.integers(0, 35)), max_size=5)
)
def test_marking_keeps_the_text_and_marks_each_span_exactly(text, spans):
    cut = runs(text, spans)
    assert "".join(run.text for run in cut) == text
    for number, span in enumerate(spans):
        assert "".join(run.text for run in cut if number in run.marks) == (
            text[span[0] : span[1]] if span else ""
        )


def prior(day, label="relevant", modality="CT"):
    candidate = Candidate(id="c", sources=(), modality=modality, date=day, availability="missing")
    verdict = Verdict(candidate="c", label=label, reason="", steps=())
    return ActivePrior(
        candidate, verdict, JudgeIdentity(kind="built-in", name="built-in", version="1"), label
    )


_dates = st.builds(
    lambda day, size: PartialDate(day.isoformat()[:size]), st.dates(), st.sampled_from([4, 7, 10])
)


@given(st.lists(st.none() | _dates, min_size=1, max_size=20), st.none() | _dates)
def test_the_timeline_holds_any_dates_and_hides_no_missing_prior(dates, index):
    timeline = draw([prior(day) for day in dates], TODAY, index)
    across = [
        timeline.trigger,
        *(timeline.index or ()),
        *(one.x for one in [*timeline.marks, *timeline.ticks]),
    ]
    assert all(0 <= x <= 100 for x in across)
    assert len({(mark.x, mark.y) for mark in timeline.marks}) == len(dates)
    assert all(
        bool(mark.range) == (len(mark.prior.candidate.date or "-" * 10) < 10) for mark in timeline.marks
    )


def test_two_hundred_priors_keep_the_timeline_short_and_the_missing_one_on_top():
    days = [PartialDate(TODAY - timedelta(days=9 * number)) for number in range(200)]
    timeline = draw([prior(days[40]), *(prior(day, "not-relevant") for day in days)], TODAY, None)
    assert (timeline.height < 150, timeline.marks[-1].shape) == (True, "missing")
