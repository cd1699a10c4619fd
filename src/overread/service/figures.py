"""The clinical lead's figures over a period. They name no patient."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from datetime import date, timedelta
from typing import Any, Literal

import sqlalchemy as sa
from pydantic import BaseModel, Field

from overread.db.tables import figures as _figures
from overread.db.tables import uncounted_cases as _uncounted
from overread.priors.directory import load_directory
from overread.service.case_figures import MODEL_USE
from overread.service.refusals import Refusal
from overread.service.runtime import Service
from overread.settings.requests import RequestSettings

Step = Literal["day", "week", "month", "year"]
_LONGEST: dict[Step, int] = {"day": 45, "week": 370, "month": 5 * 366}
_EARLIEST, _LATEST = date(2000, 1, 1), date(2199, 12, 31)
_PROVIDERS = ("openai", "azure", "anthropic", "google")


class Hours(BaseModel):
    count: int = 0
    median: float | None = None
    ninetieth: float | None = Field(None, description="Nine in ten took no longer.")


class Counts(BaseModel):
    start: date
    cases: Counter[str] = Field(default_factory=Counter, description="By their state now.")
    missing: Counter[str] = Field(
        default_factory=Counter,
        description="Needed priors that were not in our PACS: `in-time`, `late`, `unobtainable` or `open`.",
    )
    repeats: Counter[str] = Field(
        default_factory=Counter, description="Orders that repeated an exam: `dropped` or `kept`."
    )


class FacilityFigures(BaseModel):
    ae_title: str = Field(description="Empty where the facility is not known.")
    name: str
    missing: Counter[str]
    to_obtain: Hours


class JudgeFigures(BaseModel):
    name: str
    verdicts: int = Field(0, description="Those that were not uncertain.")
    overruled: Counter[str] = Field(default_factory=Counter, description="By Collectors, by kind of error.")
    disputed: Counter[str] = Field(default_factory=Counter, description="By doctors, by kind of error.")


class ModelFigures(BaseModel):
    name: str
    calls: int
    input_tokens: int
    output_tokens: int
    dollars: float | None = Field(description="An estimate. Null where the model has no known price.")


class Figures(BaseModel):
    start: date
    end: date
    step: Step
    total: Counts
    series: list[Counts]
    cleared_at_once: int
    to_clear: Hours = Field(description="Of the cases that wanted a person first.")
    to_obtain: Hours
    facilities: list[FacilityFigures]
    judges: list[JudgeFigures]
    models: list[ModelFigures]
    uncounted: int = Field(description="Cases from before an upgrade that are still being read.")


def read_figures(service: Service, start: date | None = None, end: date | None = None) -> Figures:
    """Of the cases first reviewed on these days, as they stand now. The last 30 days otherwise."""
    end = end or service.case_records.real_today()
    start = start or max(end, _EARLIEST) - timedelta(days=29)
    start, end = sorted((start, end))
    if not _EARLIEST <= start <= end <= _LATEST:
        raise Refusal("no_period", "start")
    step: Step = next((step for step, days in _LONGEST.items() if (end - start).days < days), "year")
    total, series = Counts(start=start), {day: Counts(start=day) for day in _starts(start, end, step)}
    missing: dict[str, Counter[str]] = defaultdict(Counter)
    used: dict[str, Counter[str]] = defaultdict(Counter)
    judges: dict[str, JudgeFigures] = {}
    obtaining: dict[str, list[float]] = defaultdict(list)
    column, within = _figures.c, _figures.c.day.between(start.isoformat(), end.isoformat())

    database = service.database

    def summed(measure: str, *by: str) -> Sequence[Any]:
        keys = [column[name] for name in by]
        query = sa.select(*keys, sa.cast(sa.func.sum(column.value), sa.BigInteger)).group_by(*keys)
        return database.rows(query.where(column.measure == measure, within))

    for measure in ("cases", "missing", "repeats"):
        for day, detail, count in summed(measure, "day", "detail"):
            for counts in (total, series[max(start, _start_of(date.fromisoformat(day), step))]):
                getattr(counts, measure)[detail] += count
    for facility, outcome, count in summed("missing", "subject", "detail"):
        missing[facility][outcome] = count
    for name, count in summed("verdicts", "subject"):
        judges[name] = JudgeFigures(name=name, verdicts=count)
    for measure in ("overruled", "disputed"):
        for name, why, count in summed(measure, "subject", "detail"):
            getattr(judges.setdefault(name, JudgeFigures(name=name)), measure)[why] = count
    for name, unit, count in summed(MODEL_USE, "subject", "detail"):
        used[name][unit] = count
    durations = sa.select(column.value, column.subject).where(within)
    for seconds, facility in database.rows(durations.where(column.measure == "to-obtain")):
        obtaining[facility].append(seconds)
    to_clear = _hours(database.scalars(durations.where(column.measure == "to-clear")))
    at_once = summed("cleared-at-once")[0][0] or 0
    uncounted = database.scalar(sa.select(sa.func.count()).select_from(_uncounted))

    names = {one.ae_title: one.name for one in load_directory(service.settings).facilities}
    return Figures(
        start=start,
        end=end,
        step=step,
        total=total,
        series=list(series.values()),
        cleared_at_once=at_once,
        to_clear=to_clear,
        to_obtain=_hours(seconds for each in obtaining.values() for seconds in each),
        facilities=[
            FacilityFigures(
                ae_title=one, name=names.get(one, one), missing=n, to_obtain=_hours(obtaining[one])
            )
            for one, n in sorted(missing.items(), key=lambda item: (-item[1].total(), item[0]))
        ],
        judges=sorted(judges.values(), key=lambda one: (-one.verdicts, one.name)),
        models=[_model(name, used[name], service.settings) for name in sorted(used)],
        uncounted=uncounted,
    )


def _start_of(day: date, step: Step) -> date:
    if step == "week":
        return day - timedelta(days=day.weekday())
    return day if step == "day" else day.replace(day=1, month=day.month if step == "month" else 1)


def _starts(start: date, end: date, step: Step) -> list[date]:
    days = (start + timedelta(days=offset) for offset in range((end - start).days + 1))
    return [day for day in days if day == start or _start_of(day, step) == day]


def _hours(seconds: Iterable[float]) -> Hours:
    if not (ordered := sorted(seconds)):
        return Hours()
    count = len(ordered)
    median = (ordered[(count - 1) // 2] + ordered[count // 2]) / 2
    return Hours(count=count, median=median / 3600, ninetieth=ordered[-(count // 10) - 1] / 3600)


def _model(name: str, used: Counter[str], settings: RequestSettings) -> ModelFigures:
    calls, given, made = used["calls"], used["input"], used["output"]
    if price := settings.model_prices.get(name):
        dollars: float | None = (given * price[0] + made * price[1]) / 1e6
    else:
        dollars = _list_price(name, calls, given, made)
    return ModelFigures(name=name, calls=calls, input_tokens=given, output_tokens=made, dollars=dollars)


def _list_price(name: str, calls: int, given: int, made: int) -> float | None:
    """By the average call, since a long one can cost more for each token."""
    provider, _, model = name.partition(":")
    if provider not in _PROVIDERS:
        return None
    from genai_prices import Usage, calc_price  # its table takes a while to load

    try:
        usage = Usage(input_tokens=round(given / calls), output_tokens=round(made / calls))
        return float(calc_price(usage, model, provider_id=provider).total_price) * calls
    except LookupError:
        return None
