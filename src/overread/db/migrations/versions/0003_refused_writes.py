"""Back-off for writes that the store refuses, and when each head was written."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("outbox", sa.Column("refusals", sa.Integer, nullable=False, server_default="0"))
    op.add_column("outbox", sa.Column("due", sa.Float))
    op.add_column("outbox", sa.Column("cause", sa.Text))
    op.add_column("heads", sa.Column("written", sa.Float, nullable=False, server_default="0"))
    op.create_index("ix_heads_written", "heads", ["written"])
    op.execute("UPDATE heads SET written = coalesce((SELECT updated FROM cases WHERE cases.id = case_id), 0)")
