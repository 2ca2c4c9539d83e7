"""One connection: its transactions, its statements and its errors."""

import json
import os
import re
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, Self

from sqlalchemy import ClauseElement, Connection, Table, bindparam, select, tuple_
from sqlalchemy.exc import DBAPIError

from nbstore.errors import BusyError, ModelError
from nbstore.store.backend import Backend, Driver, Row

TIMEOUT = 60.0
_URL = re.compile(r"([a-z][\w+]*)://", re.I)


def backend_for(location: str | os.PathLike[str], timeout: float = TIMEOUT) -> Backend:
    location = os.fspath(location)
    url = _URL.match(location)
    scheme = url[1].partition("+")[0].lower() if url else "sqlite"
    if scheme in ("postgresql", "postgres"):
        from nbstore.store.postgres import Postgres

        return Postgres(location, timeout)
    if scheme != "sqlite":
        raise ModelError(f"{scheme}:// is not supported; give a file or a postgresql:// URL")
    from nbstore.store.sqlite import SQLite

    path = location[url.end() + 1 :] if url else location
    if path in ("", ":memory:"):
        raise ModelError("a model needs a file name")
    return SQLite(path, timeout)


class Session:
    """Connects when first used, and again if the connection goes stale. Threads take turns."""

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self.driver: Driver = None
        self._connection: Connection | None = None
        self._turn = threading.RLock()
        self._compiled: dict[ClauseElement, tuple[str, dict[str, Any]]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        with self._turn:
            if self._connection:
                self._connection.invalidate()
            self._connection = self.driver = None

    @contextmanager
    def connected(self) -> Iterator[None]:
        if not self._turn.acquire(timeout=self.backend.timeout):
            raise BusyError(f"{self.backend.name} stayed busy for {self.backend.timeout:g} s")
        try:
            with self._explaining_errors():
                if self.driver is None or self.backend.is_stale(self.driver):
                    self._connect()
                yield
        finally:
            self._turn.release()

    def _connect(self) -> None:
        self.close()
        self._connection = self.backend.engine.connect()
        self.driver = self._connection.connection.driver_connection
        try:
            self.on_connect()
        except BaseException:
            self.close()
            raise

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except (self.backend.driver_error, DBAPIError) as error:
            self.close()
            raise self.backend.explain(getattr(error, "orig", error)) or error from None

    def on_connect(self) -> None:
        """A hook for what each new connection must pass."""

    def on_rollback(self) -> None:
        """A hook for dropping what was remembered of a failed transaction."""

    @contextmanager
    def transaction(self, *, write: bool) -> Iterator[None]:
        with self.connected():
            try:
                self.backend.begin(self.driver, write=write)
                yield
                self.backend.commit(self.driver)
            except BaseException:
                self.on_rollback()
                with suppress(self.backend.driver_error):
                    if self.driver:
                        self.driver.rollback()
                raise

    @contextmanager
    def engine_connection(self) -> Iterator[Connection]:
        """The connection as Alembic wants it: one that knows a transaction is under way."""
        assert self._connection
        if not self._connection.in_transaction():
            self._connection.begin()
        yield self._connection

    def run(self, statement: ClauseElement, **parameters: Any) -> Any:
        """Run a statement that is a module's constant, and return the cursor.

        It is compiled once and sent straight to the driver. `Connection.execute` would take longer
        than the database does, for the one short message that most calls are about.
        """
        sql, constants = self._compile(statement)
        return self.driver.execute(sql, constants | parameters)

    def run_many(self, statement: ClauseElement, rows: Iterable[dict[str, Any]]) -> None:
        self.driver.cursor().executemany(self._compile(statement)[0], rows)

    def among(self, statement: ClauseElement, values: Sequence[str]) -> list[Row]:
        """Run a statement that has an `Among`."""
        if not values:
            return []
        cursor = self.run(statement, values=json.dumps(values, ensure_ascii=False))
        return cursor.fetchall() if cursor.description else []

    def upsert(self, table: Table, rows: Sequence[Row], *, add: bool = False) -> None:
        if rows:
            self.backend.upsert(self.driver, table, rows, add)

    def pages(self, table: Table, size: int) -> Iterator[list[Row]]:
        """All of a table in order of its key, `size` rows at a time."""
        key = list(table.primary_key)
        first = select(table).order_by(*key).limit(size)
        names = [column.name for column in key]
        later = first.where(tuple_(*key) > tuple_(*map(bindparam, names)))
        statement, after = first, dict[str, Any]()
        while True:
            # A failure is this database's, wherever its rows are going.
            with self._explaining_errors():
                rows = self.run(statement, **after).fetchall()
            if not rows:
                return
            yield rows
            statement, after = later, dict(zip(names, rows[-1], strict=False))

    def _compile(self, statement: ClauseElement) -> tuple[str, dict[str, Any]]:
        if statement not in self._compiled:
            compiled = statement.compile(self.backend.engine)
            self._compiled[statement] = str(compiled), dict(compiled.params or {})
        return self._compiled[statement]
