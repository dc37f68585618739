"""Record when an incident was last found to be unchanged, so that a flood is left alone."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("incidents", sa.Column("steady", sa.JSON(none_as_null=True)))
