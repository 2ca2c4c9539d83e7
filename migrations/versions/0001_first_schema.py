"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

KEY = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    settings = op.create_table(
        "settings",
        sa.Column("model", sa.Text, nullable=False),
        sa.Column("k", sa.Double, nullable=False),
        sa.Column("ham_threshold", sa.Double),
        sa.Column("spam_threshold", sa.Double),
        sa.Column("tokenizer", sa.Integer, nullable=False),
    )
    op.bulk_insert(settings, [{"model": "adaptive", "k": 0.5, "tokenizer": 1}])
    totals = op.create_table(
        "totals",
        sa.Column("ham", sa.Integer, nullable=False),
        sa.Column("spam", sa.Integer, nullable=False),
        sa.Column("streak", sa.Integer, nullable=False),
        sa.Column("count_of_counts", sa.Text),
        sa.Column("last_message", sa.Integer, nullable=False),
        sa.Column("last_change", sa.Integer, nullable=False),
        sa.Column("retrained_at", sa.Double),
        sa.Column("needs_scrub", sa.Integer, nullable=False),
        sa.Column("stamp", sa.BigInteger, nullable=False),
    )
    zeroes = ("ham", "spam", "streak", "last_message", "last_change", "needs_scrub", "stamp")
    op.bulk_insert(totals, [dict.fromkeys(zeroes, 0)])
    op.create_table(
        "tokens",
        sa.Column("token", KEY, primary_key=True),
        sa.Column("ham", sa.Integer, nullable=False),
        sa.Column("spam", sa.Integer, nullable=False),
        sa.Column("weight", sa.BigInteger, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "messages",
        sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("digest", KEY, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("person", sa.Text),
        sa.Column("labelled_at", sa.Double, nullable=False),
        sa.Column("change", sa.Integer, nullable=False),
        sa.Column("correction", sa.BigInteger, nullable=False),
        sa.Column("source", sa.Text),
        sa.Column("excerpt", sa.LargeBinary),
    )
    op.create_index("messages_by_digest", "messages", ["digest"], unique=True)
    op.create_index("messages_by_state", "messages", ["state", "digest"])
    op.create_table(
        "changes",
        sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("made_at", sa.Double, nullable=False),
        sa.Column("made_by", sa.Text, nullable=False),
        sa.Column("command", sa.Text, nullable=False),
        sa.Column("source", sa.Text, nullable=False),
        sa.Column("learned", sa.Integer, nullable=False),
        sa.Column("relabelled", sa.Integer, nullable=False),
        sa.Column("confirmed", sa.Integer, nullable=False),
        sa.Column("removed", sa.Integer, nullable=False),
        sa.Column("mistakes", sa.Integer, nullable=False),
        sa.Column("undone_by", sa.Integer),
    )
    op.create_table(
        "steps",
        sa.Column("change", sa.Integer, primary_key=True),
        sa.Column("message", sa.Integer, primary_key=True),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("old_state", sa.Text, nullable=False),
        sa.Column("old_person", sa.Text),
        sa.Column("old_labelled_at", sa.Double, nullable=False),
        sa.Column("old_change", sa.Integer, nullable=False),
        sa.Column("old_correction", sa.BigInteger, nullable=False),
        sqlite_with_rowid=False,
    )
