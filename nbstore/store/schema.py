"""The tables as the latest migration leaves them. docs/internals.md explains each."""

from sqlalchemy import (
    BigInteger,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
)

REVISION = "0001"

metadata = MetaData()

# Byte order on every database, so that rehearsal picks the same messages on each.
_KEY = Text().with_variant(Text(collation="C"), "postgresql")

settings = Table(
    "settings",
    metadata,
    Column("model", Text, nullable=False),
    Column("k", Double, nullable=False),
    Column("ham_threshold", Double),
    Column("spam_threshold", Double),
    Column("tokenizer", Integer, nullable=False),
)

totals = Table(
    "totals",
    metadata,
    Column("ham", Integer, nullable=False),
    Column("spam", Integer, nullable=False),
    Column("streak", Integer, nullable=False),
    Column("count_of_counts", Text),
    Column("last_message", Integer, nullable=False),
    Column("last_change", Integer, nullable=False),
    Column("retrained_at", Double),
    Column("needs_scrub", Integer, nullable=False),
    Column("stamp", BigInteger, nullable=False),
)

tokens = Table(
    "tokens",
    metadata,
    Column("token", _KEY, primary_key=True),
    Column("ham", Integer, nullable=False),
    Column("spam", Integer, nullable=False),
    Column("weight", BigInteger, nullable=False),
    sqlite_with_rowid=False,
)

messages = Table(
    "messages",
    metadata,
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("digest", _KEY, nullable=False),
    Column("state", Text, nullable=False),
    Column("person", Text),
    Column("labelled_at", Double, nullable=False),
    Column("change", Integer, nullable=False),
    Column("correction", BigInteger, nullable=False),
    Column("source", Text),
    Column("excerpt", LargeBinary),
    Index("messages_by_digest", "digest", unique=True),
    Index("messages_by_state", "state", "digest"),
)

changes = Table(
    "changes",
    metadata,
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("made_at", Double, nullable=False),
    Column("made_by", Text, nullable=False),
    Column("command", Text, nullable=False),
    Column("source", Text, nullable=False),
    Column("learned", Integer, nullable=False),
    Column("relabelled", Integer, nullable=False),
    Column("confirmed", Integer, nullable=False),
    Column("removed", Integer, nullable=False),
    Column("mistakes", Integer, nullable=False),
    Column("undone_by", Integer),
)

steps = Table(
    "steps",
    metadata,
    Column("change", Integer, primary_key=True),
    Column("message", Integer, primary_key=True),
    Column("state", Text, nullable=False),
    Column("old_state", Text, nullable=False),
    Column("old_person", Text),
    Column("old_labelled_at", Double, nullable=False),
    Column("old_change", Integer, nullable=False),
    Column("old_correction", BigInteger, nullable=False),
    sqlite_with_rowid=False,
)
