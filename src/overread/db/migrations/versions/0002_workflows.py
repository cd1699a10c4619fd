"""DBOS takes over retries, heartbeats and re-judges; a row's progress parts from its result."""

import json

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_NO_EXAM_AHEAD = 3_652_059


def upgrade() -> None:
    _events()
    _cases()
    for table in ("retries", "workers", "rejudges"):
        op.drop_table(table)
    op.create_table(
        "evidence",
        sa.Column("case_id", sa.String, primary_key=True),
        sa.Column("reference", sa.String, primary_key=True, index=True),
        sa.Column("version", sa.String),
    )
    op.create_table(
        "announced_reports",
        sa.Column("event", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("patient", sa.String, nullable=False, index=True),
        sa.Column("name", sa.String, nullable=False),
        sa.Column("overdue", sa.Boolean, nullable=False),
    )
    op.create_table(
        "people",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("name", sa.String, primary_key=True),
        sa.Column("seen", sa.Float, nullable=False),
    )


def _events() -> None:
    op.drop_index("events_by_due", "events")
    op.drop_index("events_by_state", "events")
    op.execute("ALTER TABLE events RENAME COLUMN lane TO subject")
    op.execute("ALTER TABLE events DROP COLUMN due")
    op.add_column("events", sa.Column("lane", sa.String))
    op.add_column("events", sa.Column("priority", sa.Integer))
    # They were applied one at a time, and still are.
    op.execute("UPDATE events SET lane = 'first release' WHERE state IN ('pending', 'waiting', 'failed')")
    op.create_index("events_by_priority", "events", ["priority", "number"])
    op.create_index("events_by_lane", "events", ["lane", "state", "priority"])
    op.create_index("events_by_state", "events", ["state", "subject"])


def _cases() -> None:
    op.add_column("cases", sa.Column("priority", sa.Integer))
    op.add_column("cases", sa.Column("assignee_id", sa.String))
    op.create_index("cases_by_priority", "cases", ["priority", "due", "updated"])
    op.execute("UPDATE cases SET assignee_id = assignee")
    connection = op.get_bind()
    retried = set(connection.scalars(sa.text("SELECT case_id FROM retries WHERE due IS NOT NULL")))
    save = sa.text('UPDATE cases SET "row" = :row, priority = :priority WHERE id = :id')
    batch, last = sa.text('SELECT id, "row" FROM cases WHERE id > :last ORDER BY id LIMIT 1000'), ""
    while rows := connection.execute(batch, {"last": last}).all():
        for last, text in rows:
            row = json.loads(text)
            state = row.pop("state")
            due = state == "queued" or (last in retried and state not in ("cancelled", "failed"))
            row["assignee_id"] = row["assignee"]
            row["progress"] = {
                "stage": "done" if state in ("flagged", "escalated", "cleared") else state,
                "cause": row.pop("cause"),
                "asked": row.pop("asked"),
                "due": "now" if due else None,
            }
            priority = _NO_EXAM_AHEAD if due and row["patient"] else None
            connection.execute(
                save,
                {
                    "id": last,
                    "row": json.dumps(row, separators=(",", ":"), ensure_ascii=False),
                    "priority": priority,
                },
            )
