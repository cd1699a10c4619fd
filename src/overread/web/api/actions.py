"""The Collector's actions. Each answers with the case as it then stands."""

from functools import partial
from typing import Annotated, Any, Literal

from fastapi import Form, UploadFile
from pydantic import Field

from overread.domain.actions import WHOLE_DOCUMENT, DecidedLabel, Outcome
from overread.domain.errors import BadInput, LimitExceeded
from overread.domain.priors import AddedPrior
from overread.domain.values import Wording
from overread.language.causes import in_czech
from overread.service.additions import typed_date
from overread.service.refusals import Refusal
from overread.service.results import row_result
from overread.web.access import TheInbox
from overread.web.api.acting import Action, TheActing
from overread.web.api.routing import api_router
from overread.web.api.shapes import CaseDetail, CaseSummary, Stale
from overread.web.errors import BadEntry, Refused, explain

router = api_router("Actions", "/cases/{case_id}")
_action = partial(router.post, responses={409: {"model": Stale}}, response_model_exclude_unset=True)


class Decide(Action):
    prior: str
    label: DecidedLabel | None = Field(description="Null withdraws the decision.")
    facility: str | None = Field(None, description="If given, the prior's facility is corrected as well.")


class Restore(Action):
    record: str = Field(description="The record that gave the verdict.")
    prior: str | None = Field(None, description="Left out for a document's review.")


class AddPrior(Action):
    description: str = Field("", description="Needed, unless `passage` or `replaces` gives it.")
    modality: str | None = Field(None, description="A DICOM code.")
    date: str | None = Field(None, description="`2024`, `2024-03`, `2024-03-12` or `12. 3. 2024`.")
    place: str | None = Field(None, description="Words, if the facility is not in the directory.")
    facility: str | None = Field(None, description="An AE title.")
    passage: str | None = Field(None, description="The unexplained passage that fills in what is left out.")
    replaces: str | None = Field(None, description="To edit an added prior, its `record`.")


class CorrectFacility(Action):
    prior: str
    facility: str | None = Field(description="An AE title, or null if the place is not known.")


class Settle(Action):
    kind: str = Field(description="Of the item in the case's `open`.")
    subject: str = Field(description="Of that item.")
    outcome: Outcome
    study: str | None = Field(None, description="For `same-as`, the study that we hold.")
    prior: str | None = Field(None, description="For `same-as`, in place of `study`: that prior's id.")


class TakeBack(Action):
    records: list[str] = Field(max_length=100, description="Such as the case's `last_action`.")


class RequestImages(Action):
    prior: str
    text: str


class Take(Action):
    taken: bool = Field(True, description="False lets the case go.")


class Rule(Action):
    subject: str = Field(WHOLE_DOCUMENT, description="A finding's id, or the whole document.")
    label: Literal["defect", "no-defect"] | None = Field(description="Null withdraws the ruling.")


@_action("/decide")
def decide(acting: TheActing, body: Decide) -> CaseDetail:
    """Give a prior its label. A Collector's decision always wins."""
    actions, facility = acting.service.actions, body.facility if "facility" in body.model_fields_set else ...
    return acting.do(body, lambda act: actions.decide(act, body.prior, body.label, facility=facility))


@_action("/restore")
def restore(acting: TheActing, body: Restore) -> CaseDetail:
    """Make an older verdict, or an older review of a document, the active one."""
    actions, prior = acting.service.actions, body.prior
    if prior is None:
        return acting.do(body, lambda act: actions.restore_document(act, body.record))
    return acting.do(body, lambda act: actions.restore(act, prior, body.record))


@_action("/statement")
def add_statement(
    acting: TheActing,
    seen: Annotated[str, Form()],
    file: UploadFile | None = None,
    note: Annotated[str, Form()] = "",
    replaces: Annotated[str | None, Form(description="To edit a statement, its `record`.")] = None,
    omit: Annotated[
        list[int] | None, Form(description="With `replaces`: lines to leave out, from 1.")
    ] = None,
) -> CaseDetail:
    """Add the insurer's statement (CSV or xlsx), or edit one. The case is reviewed again."""
    actions, action = acting.service.actions, Action(seen=seen, note=note)
    if file is None:
        if replaces is None:
            raise BadInput("the statement's file is missing")
        return acting.do(action, lambda act: actions.omit_lines(act, replaces, omit or ()))
    if omit:
        raise Refusal("file_or_lines", "file")
    data, name = file.file.read(), (file.filename or "statement")[-100:]
    try:
        return acting.do(action, lambda act: actions.add_statement(act, data, name, replaces=replaces))
    except LimitExceeded:
        raise
    except BadInput as error:
        message = explain(error)[1].message
        cause = message.removeprefix(f"{name}: ")
        wording = Wording(cs=in_czech(cause), en=cause)
        raise Refused(
            400, BadEntry(error="bad-input", message=message, field="file", wording=wording)
        ) from None


@_action("/priors")
def add_prior(acting: TheActing, body: AddPrior) -> CaseDetail:
    """Add a prior that nobody found, make one of a passage, or edit one. The case is reviewed again."""
    given = body.model_dump(include={"modality", "place", "facility"}, exclude_unset=True)
    if "date" in body.model_fields_set:
        given["date"] = typed_date(body.date)
    actions, prior = acting.service.actions, AddedPrior(description=body.description, **given)
    return acting.do(
        body, lambda act: actions.add_prior(act, prior, passage=body.passage, replaces=body.replaces)
    )


@_action("/facility")
def correct_facility(acting: TheActing, body: CorrectFacility) -> CaseDetail:
    """Say where a prior was made. The case is reviewed again."""
    return acting.do(
        body, lambda act: acting.service.actions.correct_facility(act, body.prior, body.facility)
    )


@_action("/settle")
def settle(acting: TheActing, body: Settle) -> CaseDetail:
    """Settle an open item, with a reason in `note` unless it is a passage. `reopened` undoes that."""
    actions = acting.service.actions
    return acting.do(
        body, lambda act: actions.settle(act, body.kind, body.subject, body.outcome, body.study, body.prior)
    )


@_action("/take-back")
def take_back(acting: TheActing, body: TakeBack) -> CaseDetail:
    """Undo earlier actions; their records stay. A review since `seen` is no conflict here."""
    return acting.do(body, lambda act: acting.service.actions.take_back(act, body.records))


@_action("/request")
def request_images(acting: TheActing, body: RequestImages) -> CaseDetail:
    """Approve the request for a missing prior, which writes a FHIR `Task`. Nothing is sent."""
    return acting.do(body, lambda act: acting.service.actions.request_images(act, body.prior, body.text))


@_action("/take")
def take(acting: TheActing, body: Take) -> CaseDetail:
    """Show colleagues who has the case. It locks nobody out."""
    return acting.do(body, lambda act: acting.service.actions.take(act, taken=body.taken))


@_action("/rule")
def rule(acting: TheActing, body: Rule) -> CaseDetail:
    """Rule on one finding of a document, or on all of it."""
    return acting.do(body, lambda act: acting.service.actions.rule(act, body.subject, body.label))


@router.post("/retry", response_model=CaseSummary)
def retry_case(acting: TheActing, inbox: TheInbox) -> dict[str, Any]:
    """Try a failed or waiting case again now."""
    return row_result(inbox.retry_case(acting.row.id, acting.who.author), acting.language)
