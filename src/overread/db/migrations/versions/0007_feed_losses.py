"""What the feed's chart has lost with an older or a new database."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.create_table(
        "feed_losses",
        sa.Column("patient", sa.String, primary_key=True),
        sa.Column("reference", sa.String, primary_key=True),
        sa.Column("version", sa.Integer, primary_key=True, autoincrement=False),
    )
