"""All that differs between databases. `sqlite` and `postgres` fill it in."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self, TypeAlias

from sqlalchemy import ColumnElement, Engine, Table

from nbstore.errors import NbstoreError

Row: TypeAlias = tuple[Any, ...]
Driver: TypeAlias = Any
"""A connection of sqlite3 or psycopg, in autocommit mode: transactions are begun explicitly."""


class Among(ColumnElement[bool]):
    """`column` is in the JSON array bound to `:values`: one statement serves any number."""

    inherit_cache = False

    def __init__(self, column: ColumnElement[Any]) -> None:
        self.column = column


def on_conflict(insert: Any, add: bool) -> Any:
    """Makes an upsert of either dialect's `insert`."""
    table = insert.table
    values = {
        column.name: column + insert.excluded[column.name] if add else insert.excluded[column.name]
        for column in table.c
        if not column.primary_key
    }
    return insert.on_conflict_do_update(index_elements=list(table.primary_key), set_=values)


class Backend(ABC):
    location: str
    """The path or URL. It may hold a password; show `name` instead."""
    name: str
    engine: Engine
    driver_error: type[Exception]

    def __init__(self, location: str, timeout: float) -> None:
        self.location = location
        self.timeout = timeout

    @abstractmethod
    def begin(self, driver: Driver, *, write: bool) -> None:
        """Begin a transaction that sees one state throughout. One writer runs at a time."""

    @abstractmethod
    def commit(self, driver: Driver) -> None: ...

    @abstractmethod
    def upsert(self, driver: Driver, table: Table, rows: Sequence[Row], add: bool) -> None:
        """Write whole rows over any that have the same primary key, or `add` to their values."""

    @abstractmethod
    def table_names(self, driver: Driver) -> set[str]: ...

    @abstractmethod
    def explain(self, error: Exception) -> NbstoreError | None:
        """A driver's error in the user's terms, or None if it is a bug."""

    @abstractmethod
    def is_stale(self, driver: Driver) -> bool:
        """Whether the connection no longer reaches the model."""

    @abstractmethod
    def scrub(self, driver: Driver) -> None:
        """Rid the storage of what deleted rows have left behind."""

    @abstractmethod
    def size(self, driver: Driver) -> int: ...

    def exists(self) -> bool:
        return True

    def is_same(self, other: "Backend") -> bool:
        return self.location == other.location

    def touch(self) -> None:  # noqa: B027
        """Make an empty database if there is none."""

    def faults(self, driver: Driver) -> list[str]:
        """What is wrong with the storage itself."""
        return []

    @contextmanager
    def draft(self, *, like: "Backend | None" = None, replace: bool = False) -> Iterator[Self]:
        """Where to build a new model, so that nobody sees it half made."""
        yield self

    def frozen(self, driver: Driver) -> "Backend":
        """Where to read the present state for long without holding up writers."""
        return self
