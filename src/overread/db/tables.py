"""Overread's own tables as they are today. Each change here needs a revision in ``migrations/versions``."""

import sqlalchemy as sa

metadata = sa.MetaData()

# Release 0.1.0 knows nothing of Alembic. It looks here, and refuses a database that is too new for it.
formats = sa.Table(
    "formats",
    metadata,
    sa.Column("name", sa.String, primary_key=True),
    sa.Column("version", sa.Integer, nullable=False),
)

heads = sa.Table(
    "heads",
    metadata,
    sa.Column("case_id", sa.String, primary_key=True),
    sa.Column("sequence", sa.Integer, nullable=False),
    sa.Column("record", sa.String, nullable=False),
    sa.Column("written", sa.Float, nullable=False, server_default="0", index=True),
)
# How the machines that share a database learn each other's keys.
public_keys = sa.Table(
    "public_keys",
    metadata,
    sa.Column("id", sa.String, primary_key=True),
    sa.Column("pem", sa.Text, nullable=False),
)

outbox = sa.Table(
    "outbox",
    metadata,
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("case_id", sa.String, nullable=False, index=True),
    sa.Column("posted", sa.Float, nullable=False),
    sa.Column("parcel", sa.Text, nullable=False),
    sa.Column("refusals", sa.Integer, nullable=False, server_default="0"),
    sa.Column("due", sa.Float),  # with the cause, only once the store has refused it
    sa.Column("cause", sa.Text),
    sqlite_autoincrement=True,
)

cases = sa.Table(
    "cases",
    metadata,
    sa.Column("id", sa.String, primary_key=True),
    sa.Column("kind", sa.String, nullable=False),
    sa.Column("patient", sa.String, index=True),
    sa.Column("reference", sa.String, index=True),
    sa.Column("order_number", sa.String, index=True),
    sa.Column("state", sa.String, nullable=False),
    sa.Column("modality", sa.String),
    sa.Column("assignee", sa.String),
    sa.Column("board", sa.String, index=True),
    sa.Column("due", sa.String, nullable=False),
    sa.Column("last_day", sa.String, nullable=False),
    sa.Column("fallback", sa.Boolean, nullable=False),
    sa.Column("search", sa.Text, nullable=False),
    sa.Column("updated", sa.Float, nullable=False, index=True),
    sa.Column("row", sa.Text, nullable=False),
    sa.Column("priority", sa.Integer),  # of its review, while one is due
    sa.Column("assignee_id", sa.String),
    sa.Index("cases_by_priority", "priority", "due", "updated"),
    sa.Index("cases_by_due", "due", "id"),
    sa.Index("cases_by_state", "state", "last_day"),
)

# What each open case's last review read.
evidence = sa.Table(
    "evidence",
    metadata,
    sa.Column("case_id", sa.String, primary_key=True),
    sa.Column("reference", sa.String, primary_key=True, index=True),
    sa.Column("version", sa.String),
)
# What a review read from the feed's chart, and a restored or new database lacks.
feed_losses = sa.Table(
    "feed_losses",
    metadata,
    sa.Column("patient", sa.String, primary_key=True),
    sa.Column("reference", sa.String, primary_key=True),
    sa.Column("version", sa.Integer, primary_key=True, autoincrement=False),
)
# Reports that HL7 has told of, and that the store does not have.
announced_reports = sa.Table(
    "announced_reports",
    metadata,
    sa.Column("event", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("patient", sa.String, primary_key=True, index=True),
    sa.Column("name", sa.String, nullable=False),
    sa.Column("overdue", sa.Boolean, nullable=False),
)

# This and `figures` follow the records, and `overread ledger rebuild` makes them anew.
open_requests = sa.Table(
    "open_requests",
    metadata,
    sa.Column("case_id", sa.String, primary_key=True),
    sa.Column("item", sa.String, primary_key=True),
    sa.Column("facility", sa.String, nullable=False),
    sa.Column("asked", sa.Float),
    sa.Column("body", sa.Text, nullable=False),
)
figures = sa.Table(
    "figures",
    metadata,
    sa.Column("case_id", sa.String, nullable=False, index=True),
    sa.Column("measure", sa.String, nullable=False),
    sa.Column("day", sa.String, nullable=False),
    sa.Column("subject", sa.String, nullable=False),
    sa.Column("detail", sa.String, nullable=False),
    sa.Column("value", sa.Float, nullable=False),
    sa.Index("figures_by_day", "measure", "day", "detail", "subject", "value"),
)
# Cases from before those two tables, until their records have been read into them.
uncounted_cases = sa.Table("uncounted_cases", metadata, sa.Column("case_id", sa.String, primary_key=True))

facility_contacts = sa.Table(
    "facility_contacts",
    metadata,
    sa.Column("ae_title", sa.String, primary_key=True),
    sa.Column("body", sa.Text, nullable=False),
)

due_tasks = sa.Table(
    "due_tasks",
    metadata,
    sa.Column("case_id", sa.String, primary_key=True),
    sa.Column("due", sa.Float, nullable=False),
)

# The database knows every record that reached the store before this time.
level_with_store = sa.Table(
    "level_with_store",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("at", sa.Float, nullable=False),
)

events = sa.Table(
    "events",
    metadata,
    sa.Column("number", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
    sa.Column("key", sa.String, unique=True),
    sa.Column("received", sa.Float, nullable=False),
    sa.Column("route", sa.String, nullable=False),
    sa.Column("sender", sa.String, nullable=False),
    sa.Column("label", sa.String, nullable=False),
    sa.Column("state", sa.String, nullable=False),
    sa.Column("subject", sa.String),  # the order or resource that it is about
    sa.Column("lane", sa.String),  # one lane's events are applied in the order of their numbers
    sa.Column("priority", sa.Integer),  # while it is due
    sa.Column("attempts", sa.Integer, nullable=False, default=0),
    sa.Column("cause", sa.Text),
    sa.Column("cases", sa.Text, nullable=False, default=""),
    sa.Column("awaits", sa.Text),
    sa.Column("body", sa.Text),
    sa.Column("message", sa.LargeBinary),
    sa.Column("about", sa.Text),  # the patient and the order, while anything of the message is kept
    sa.Column("known_as", sa.String),  # a digest of the number by which its correction will be known
    sa.Column(
        "filler", sa.String
    ),  # like the subject, where an order has a filler number beside the placer's
    sa.Index("events_by_priority", "priority", "number"),
    sa.Index("events_by_lane", "lane", "state", "priority"),
    sa.Index("events_by_state", "state", "subject"),
    sa.Index("events_by_name", "known_as"),
    sa.Index("events_by_filler", "filler"),
    sqlite_autoincrement=True,
)

# The chart that the HL7 feed and loaded files give.
feed_patients = sa.Table(
    "feed_patients",
    metadata,
    sa.Column("reference", sa.String, primary_key=True),
    sa.Column("merged_into", sa.String, index=True),
    sa.Column("heard", sa.Float, nullable=False, index=True),  # when a message last named the patient
    sa.Column("body", sa.Text, nullable=False),
)
feed_numbers = sa.Table(
    "feed_numbers",
    metadata,
    sa.Column("value", sa.String, primary_key=True),
    sa.Column("namespace", sa.String, primary_key=True),
    sa.Column("universal", sa.String, primary_key=True),
    sa.Column("patient", sa.String, primary_key=True, index=True),
)
feed_entries = sa.Table(
    "feed_entries",
    metadata,
    sa.Column("id", sa.String, primary_key=True),
    sa.Column("patient", sa.String, nullable=False, index=True),
    sa.Column("type", sa.String, nullable=False),
    sa.Column("version", sa.Integer, nullable=False),
    sa.Column("body", sa.Text, nullable=False),
)
# Each hour since 1970 in which an HL7 message came, and when the last one did.
feed_hours = sa.Table(
    "feed_hours",
    metadata,
    sa.Column("hour", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("last", sa.Float, nullable=False),
)
unfinished_loads = sa.Table(
    "unfinished_loads",
    metadata,
    sa.Column("files", sa.String, primary_key=True),  # a digest of their names, sizes and times
    sa.Column("place", sa.Text, nullable=False),
)

# What each trigger said when it was last applied. To hear the same again must not undo an HL7 cancellation.
applied_triggers = sa.Table(
    "applied_triggers",
    metadata,
    sa.Column("reference", sa.String, primary_key=True),
    sa.Column("content", sa.String, nullable=False),
    sa.Column("applied", sa.Float, nullable=False),
)

poll_cursors = sa.Table(
    "poll_cursors",
    metadata,
    sa.Column("name", sa.String, primary_key=True),
    sa.Column("cursor", sa.Text, nullable=False),
)

people = sa.Table(
    "people",
    metadata,
    sa.Column("id", sa.String, primary_key=True),
    sa.Column("name", sa.String, primary_key=True),
    sa.Column("seen", sa.Float, nullable=False),
)

tokens = sa.Table(
    "tokens",
    metadata,
    sa.Column("id", sa.String, primary_key=True),
    sa.Column("hash", sa.String, nullable=False, unique=True),
    sa.Column("name", sa.String, nullable=False),
    sa.Column("role", sa.String, nullable=False),
    sa.Column("created", sa.Float, nullable=False),
    sa.Column("expires", sa.Float),
    sa.Column("revoked", sa.Float),
)

sessions, signin_attempts = (
    sa.Table(
        name,
        metadata,
        sa.Column("hash", sa.String, primary_key=True),
        sa.Column("expires", sa.Float, nullable=False, index=True),
        sa.Column("body", sa.Text, nullable=False),
    )
    for name in ("sessions", "signin_attempts")
)

cds_cards = sa.Table(
    "cds_cards",
    metadata,
    sa.Column("uuid", sa.String, primary_key=True),
    sa.Column("case_id", sa.String, nullable=False),
    sa.Column("patient", sa.String),
    sa.Column("topic", sa.String, nullable=False),
    sa.Column("viewer", sa.Text, nullable=False),
    sa.Column("until", sa.Float, nullable=False, index=True),
)
cds_nonces = sa.Table(
    "cds_nonces",
    metadata,
    sa.Column("digest", sa.String, primary_key=True),
    sa.Column("until", sa.Float, nullable=False, index=True),
)

view_languages = sa.Table(
    "view_languages",
    metadata,
    sa.Column("person", sa.String, primary_key=True),
    sa.Column("language", sa.String, nullable=False),
)

# What administrators have chosen in the view. Every process follows it.
setup = sa.Table(
    "setup",
    metadata,
    sa.Column("part", sa.String, primary_key=True),
    sa.Column("version", sa.String, nullable=False),
    sa.Column("author", sa.String, nullable=False),
    sa.Column("changed", sa.Float, nullable=False),
    sa.Column("body", sa.Text, nullable=False),
)
# Each machine has its own index, and makes it from these.
guideline_files = sa.Table(
    "guideline_files",
    metadata,
    sa.Column("id", sa.String, primary_key=True),
    sa.Column("state", sa.String, nullable=False),  # uploaded, added or removed
    sa.Column("file_name", sa.String, nullable=False),
    sa.Column("title", sa.String, nullable=False),
    sa.Column("content", sa.LargeBinary, nullable=False),
)
