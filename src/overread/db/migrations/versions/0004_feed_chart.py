"""The chart that the HL7 feed gives, how far a load has come, and whom each message is about."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "feed_patients",
        sa.Column("reference", sa.String, primary_key=True),
        sa.Column("merged_into", sa.String, index=True),
        sa.Column("heard", sa.Float, nullable=False, index=True),
        sa.Column("body", sa.Text, nullable=False),
    )
    op.create_table(
        "feed_numbers",
        sa.Column("value", sa.String, primary_key=True),
        sa.Column("namespace", sa.String, primary_key=True),
        sa.Column("universal", sa.String, primary_key=True),
        sa.Column("patient", sa.String, primary_key=True, index=True),
    )
    op.create_table(
        "feed_entries",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("patient", sa.String, nullable=False, index=True),
        sa.Column("type", sa.String, nullable=False),
        sa.Column("version", sa.Integer, nullable=False),
        sa.Column("body", sa.Text, nullable=False),
    )
    op.create_table(
        "feed_hours",
        sa.Column("hour", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("last", sa.Float, nullable=False),
    )
    op.create_table(
        "unfinished_loads",
        sa.Column("files", sa.String, primary_key=True),
        sa.Column("place", sa.Text, nullable=False),
    )
    # A report whose numbers fit two patients is missing from both charts.
    held = op.get_bind().execute(sa.text("SELECT * FROM announced_reports")).mappings().all()
    op.drop_table("announced_reports")
    announced = op.create_table(
        "announced_reports",
        sa.Column("event", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("patient", sa.String, primary_key=True, index=True),
        sa.Column("name", sa.String, nullable=False),
        sa.Column("overdue", sa.Boolean, nullable=False),
    )
    op.bulk_insert(announced, [dict(row) for row in held])
    op.add_column("events", sa.Column("about", sa.Text))
    op.add_column("events", sa.Column("known_as", sa.String))
    op.create_index("events_by_name", "events", ["known_as"])
    op.add_column("events", sa.Column("filler", sa.String))
    op.create_index("events_by_filler", "events", ["filler"])
