"""Open requests, the figures, and Collectors' corrections of the directory's contacts."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "open_requests",
        sa.Column("case_id", sa.String, primary_key=True),
        sa.Column("item", sa.String, primary_key=True),
        sa.Column("facility", sa.String, nullable=False),
        sa.Column("asked", sa.Float),
        sa.Column("body", sa.Text, nullable=False),
    )
    op.create_table(
        "figures",
        sa.Column("case_id", sa.String, nullable=False, index=True),
        sa.Column("measure", sa.String, nullable=False),
        sa.Column("day", sa.String, nullable=False),
        sa.Column("subject", sa.String, nullable=False),
        sa.Column("detail", sa.String, nullable=False),
        sa.Column("value", sa.Float, nullable=False),
    )
    op.create_index("figures_by_day", "figures", ["measure", "day", "detail", "subject", "value"])
    op.create_table("uncounted_cases", sa.Column("case_id", sa.String, primary_key=True))
    op.execute("INSERT INTO uncounted_cases SELECT id FROM cases")
    op.create_table(
        "facility_contacts",
        sa.Column("ae_title", sa.String, primary_key=True),
        sa.Column("body", sa.Text, nullable=False),
    )
