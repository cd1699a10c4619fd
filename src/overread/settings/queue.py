"""The durable queue."""

from typing import Literal

from pydantic import BaseModel, Field


class QueueSettings(BaseModel):
    workers: int | None = Field(
        None,
        ge=1,
        description="How many patients one process reviews at a time: 2, or with a model twice "
        "`model_concurrency`.",
    )
    keep_events_days: float = Field(
        14, gt=0, description="How long handled and refused events are kept, and a resent message is known."
    )
    log_level: Literal["debug", "info", "warning", "error"] = Field(
        "info", description="What `overread serve` logs."
    )
