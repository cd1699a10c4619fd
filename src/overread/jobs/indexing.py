"""Indexing an uploaded guideline, as a job that the administrator watches."""

import time

from pydantic import BaseModel

from overread.domain.actions import Author
from overread.jobs.case_jobs import Report
from overread.service.runtime import Service
from overread.service.setup.guidelines import index_guideline

GUIDELINES = "guidelines"
"""Stands where other jobs have their case, so that uploads take turns."""
_REPORT_SECONDS = 0.25


class Upload(BaseModel):
    id: str
    who: Author


def index_upload(service: Service, _lane: str, upload: Upload, report: Report) -> str:
    reported = 0.0

    def progress(stage: str, done: int, total: int) -> None:
        nonlocal reported
        if time.monotonic() > reported + _REPORT_SECONDS:
            reported = time.monotonic()
            report({"stage": stage, "done": done, "total": total})

    return index_guideline(service, upload.who, upload.id, progress).id
