"""A model in one SQLite file.

It keeps the rollback journal: WAL fails for a reader who cannot write the folder, and leaves side
files that belong to one user.
"""

import os
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any, Self

from sqlalchemy import NullPool, Table, bindparam, create_engine
from sqlalchemy.dialects.sqlite import dialect, insert
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler

from nbstore.errors import BusyError, ModelError, NbstoreError
from nbstore.store.access import copy_access
from nbstore.store.backend import Among, Backend, Driver, Row, on_conflict
from nbstore.store.turns import first_in_line

_PRAGMAS = (
    "synchronous = FULL",
    "secure_delete = ON",
    "cache_size = -32768",
    # Spilling locks readers out for the rest of a transaction, so it waits for 200 MB of changes.
    "cache_spill = 50000",
)
_BLOCK_ROWS = 50
_CAUSES = {
    sqlite3.SQLITE_CORRUPT: "is damaged; restore it from a backup",
    sqlite3.SQLITE_NOTADB: "is not an SQLite database, or its start is damaged",
    sqlite3.SQLITE_FULL: "cannot be written: the disk is full; the unfinished change was dropped",
    sqlite3.SQLITE_IOERR: "cannot be read or written: the disk is full or failing",
    sqlite3.SQLITE_READONLY: "is read-only: a change needs write access to it and to its folder",
    sqlite3.SQLITE_CANTOPEN: "cannot be opened: check the permissions of it and of its folder",
    sqlite3.SQLITE_PERM: "cannot be opened: permission denied",
}


@compiles(Among, "sqlite")
def _among(among: Among, compiler: SQLCompiler, **options: Any) -> str:
    column, values = compiler.process(among.column), compiler.process(bindparam("values"))
    return f"{column} IN (SELECT value FROM json_each({values}))"


@cache
def _upsert_sql(table: Table, add: bool) -> tuple[str, str]:
    """For one row, and for a block of them."""
    # OR FAIL spares SQLite a journal for each statement. A failure ends the transaction anyway.
    sql = str(on_conflict(insert(table).prefix_with("OR FAIL"), add).compile(dialect=dialect()))
    row = f"({', '.join('?' * len(table.c))})"
    return sql, sql.replace(row, ", ".join([row] * _BLOCK_ROWS))


class SQLite(Backend):
    driver_error = sqlite3.Error

    def __init__(self, location: str, timeout: float, copy: Driver = None) -> None:
        super().__init__(os.path.abspath(os.path.expanduser(location)), timeout)
        self.name = self.location
        self.path = Path(os.path.realpath(self.location))
        self.engine = create_engine(
            "sqlite://",
            creator=lambda: copy or self._connect(),
            poolclass=NullPool,
            paramstyle="named",
        )
        self._inodes: dict[int, int] = {}

    def _connect(self) -> Driver:
        inode = self._inode()
        driver = sqlite3.connect(
            self.path.as_uri() + "?mode=rw",
            0,
            uri=True,
            isolation_level=None,
            check_same_thread=False,
        )
        self._inodes[id(driver)] = inode
        for pragma in _PRAGMAS:
            self._patiently(driver, "PRAGMA " + pragma)
        return driver

    def _inode(self) -> int:
        try:
            return os.stat(self.location).st_ino
        except FileNotFoundError:
            raise ModelError(
                f"there is no model at {self.name}; `nbstore import` or `nbstore label` makes one"
            ) from None
        except OSError as error:
            raise ModelError(f"{self.name} cannot be opened: {error.strerror}") from error

    def _patiently(self, driver: Driver, sql: str, since: float | None = None) -> None:
        # SQLite's own waiting backs off, so that whoever has waited longest tries least often.
        deadline = (since or time.monotonic()) + self.timeout
        while True:
            try:
                driver.execute(sql).fetchall()
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode & 255 != sqlite3.SQLITE_BUSY:
                    raise
                if time.monotonic() > deadline:
                    raise BusyError(
                        f"{self.name} stayed locked for {self.timeout:g} s; try again later"
                    ) from error
            time.sleep(0.0005)

    def begin(self, driver: Driver, *, write: bool) -> None:
        if write:
            since = time.monotonic()
            with first_in_line(self.path.parent, self.timeout):
                self._patiently(driver, "BEGIN IMMEDIATE", since)
        else:
            driver.execute("BEGIN")
            self._patiently(driver, "PRAGMA schema_version")  # Takes the read lock.

    def commit(self, driver: Driver) -> None:
        self._patiently(driver, "COMMIT")

    def upsert(self, driver: Driver, table: Table, rows: Sequence[Row], add: bool) -> None:
        for_one, for_block = _upsert_sql(table, add)
        odd = len(rows) % _BLOCK_ROWS
        driver.executemany(for_one, rows[:odd])
        if len(rows) > odd:
            values = [chain.from_iterable(rows[odd:])] * (_BLOCK_ROWS * len(table.c))
            driver.executemany(for_block, zip(*values, strict=True))

    def table_names(self, driver: Driver) -> set[str]:
        return {name for (name,) in driver.execute("SELECT tbl_name FROM sqlite_master")}

    def explain(self, error: Exception) -> NbstoreError | None:
        code = getattr(error, "sqlite_errorcode", 0)
        if code == sqlite3.SQLITE_READONLY_ROLLBACK:
            cause = "has an interrupted change; any command of a user who may write it clears that"
        elif str(error).startswith(("no such table", "no such column", "Could not decode")):
            cause = _CAUSES[sqlite3.SQLITE_CORRUPT]
        else:
            cause = _CAUSES.get(code & 255, "")
        return ModelError(f"{self.name} {cause}") if cause else None

    def is_stale(self, driver: Driver) -> bool:
        # A restored backup is a new file under the old name.
        return id(driver) in self._inodes and self._inodes[id(driver)] != self._inode()

    def scrub(self, driver: Driver) -> None:
        # secure_delete misses the copies that rows leave behind when they move between pages.
        self._patiently(driver, "VACUUM")

    def size(self, driver: Driver) -> int:
        return self.path.stat().st_size

    def faults(self, driver: Driver) -> list[str]:
        return [text for (text,) in driver.execute("PRAGMA integrity_check(5)") if text != "ok"]

    def exists(self) -> bool:
        return os.path.exists(self.path)

    def is_same(self, other: Backend) -> bool:
        return isinstance(other, SQLite) and self.exists() and self.path.samefile(other.path)

    def touch(self) -> None:
        with suppress(FileExistsError):
            self.path.touch(0o600, exist_ok=False)
        if self.path.is_file() and not self.path.stat().st_size:
            with suppress(PermissionError):  # Its owner has chosen who may use it.
                self.path.chmod(0o600)

    @contextmanager
    def draft(self, *, like: Backend | None = None, replace: bool = False) -> Iterator[Self]:
        draft = self.path.with_name(f".{self.path.name}.{os.urandom(6).hex()}")
        try:
            self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
            draft.touch(0o600, exist_ok=False)
            backend = type(self)(str(draft), self.timeout)
            backend.name = self.name
            yield backend
            if isinstance(like, SQLite):
                copy_access(like.path, draft)
            if replace:
                # Another file's journal would be played back into this one.
                Path(f"{self.path}-journal").unlink(missing_ok=True)
                draft.replace(self.path)
            else:
                os.link(draft, self.path)
            folder = os.open(self.path.parent, os.O_RDONLY)
            os.fsync(folder)
            os.close(folder)
        except OSError as error:
            if isinstance(error, FileExistsError) and self.exists():
                raise
            raise ModelError(f"{self.name} cannot be created: {error.strerror}") from error
        finally:
            with suppress(OSError):
                draft.unlink()

    def frozen(self, driver: Driver) -> Backend:
        # An empty name is a private temporary file, which is gone even if the process is killed.
        copy = sqlite3.connect("", isolation_level=None, check_same_thread=False)
        driver.backup(copy)
        driver.execute("PRAGMA shrink_memory")
        return SQLite(self.location, self.timeout, copy)
