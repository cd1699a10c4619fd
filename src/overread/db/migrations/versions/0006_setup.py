"""What administrators set up in the view."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.create_table(
        "setup",
        sa.Column("part", sa.String, primary_key=True),
        sa.Column("version", sa.String, nullable=False),
        sa.Column("author", sa.String, nullable=False),
        sa.Column("changed", sa.Float, nullable=False),
        sa.Column("body", sa.Text, nullable=False),
    )
    op.create_table(
        "guideline_files",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("state", sa.String, nullable=False),
        sa.Column("file_name", sa.String, nullable=False),
        sa.Column("title", sa.String, nullable=False),
        sa.Column("content", sa.LargeBinary, nullable=False),
    )
