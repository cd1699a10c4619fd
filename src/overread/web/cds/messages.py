"""What a CDS client sends, as far as we read it. ``fhirServer`` is never called, nor its token read."""

from datetime import datetime
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from overread.domain.errors import BadInput
from overread.domain.values import first_mistake
from overread.extract.json_values import parse_json
from overread.service.actions import MAX_NOTE

MAX_SELECTIONS = 200
MAX_FEEDBACK = 200

Word = Annotated[str, Field(min_length=1, max_length=300)]


class _Message(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, coerce_numbers_to_str=True)


class Context(_Message):
    patient_id: Word
    user_id: Annotated[str, Field(max_length=300)] | None = None
    selections: list[str] | None = Field(None, max_length=MAX_SELECTIONS)
    draft_orders: dict[str, Any] | None = None


class HookCall(_Message):
    hook: Word
    hook_instance: Word
    fhir_server: Annotated[str, Field(max_length=500)] | None = None
    context: Context
    prefetch: dict[str, Any] | None = None


class Reason(_Message):
    system: Word | None = None
    code: Word


class Override(_Message):
    reason: Reason | None = None
    user_comment: Annotated[str, Field(max_length=MAX_NOTE)] | None = None


class Feedback(_Message):
    card: Word
    outcome: Literal["accepted", "overridden"]
    outcome_timestamp: datetime
    override_reason: Override | None = None


class FeedbackCall(_Message):
    feedback: list[Feedback] = Field(max_length=MAX_FEEDBACK)


_Call = TypeVar("_Call", bound=_Message)


def read_call(kind: type[_Call], body: bytes) -> _Call:
    try:
        return kind.model_validate(parse_json(body, "the request"))
    except ValidationError as error:
        raise BadInput(first_mistake(error, "the request")) from None
