"""A model in a PostgreSQL database, for several hosts."""

import math
import select
from collections.abc import Sequence
from functools import cache
from typing import Any

from sqlalchemy import ARRAY, NullPool, Table, bindparam, create_engine, func, make_url
from sqlalchemy import select as select_from
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.dialects.postgresql.psycopg import dialect
from sqlalchemy.exc import ArgumentError
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler

from nbstore.errors import BusyError, ModelError, NbstoreError
from nbstore.store.backend import Among, Backend, Driver, Row, on_conflict

try:
    import psycopg
except ImportError as error:
    raise ModelError("PostgreSQL needs nbstore's `postgres` extra (psycopg)") from error

_WRITE_LOCK = int.from_bytes(b"nbstore")


@compiles(Among, "postgresql")
def _among(among: Among, compiler: SQLCompiler, **options: Any) -> str:
    column, values = compiler.process(among.column), compiler.process(bindparam("values"))
    return f"{column} = ANY(ARRAY(SELECT json_array_elements_text({values}::json)))"


@cache
def _upsert_sql(table: Table, add: bool) -> str:
    # An array a column makes one statement of any number of rows.
    arrays = [func.unnest(bindparam(c.name, type_=ARRAY(type(c.type)))) for c in table.c]
    statement = on_conflict(insert(table).from_select(list(table.c), select_from(*arrays)), add)
    sql = str(statement.compile(dialect=dialect()))  # type: ignore[no-untyped-call]
    return sql.replace(")s", ")b")  # Sent in binary.


class Postgres(Backend):
    driver_error = psycopg.Error

    def __init__(self, location: str, timeout: float) -> None:
        super().__init__(location, timeout)
        try:
            url = make_url(location).set(drivername="postgresql+psycopg")
            if "@" in f"{url.host}{url.database}":
                raise ValueError
        except (ArgumentError, ValueError):
            raise ModelError(
                "the database URL is malformed; write @, / and : in a password as %40, %2F and %3A"
            ) from None
        self.name = url.set(drivername="postgresql", query={}).render_as_string(hide_password=True)
        self.engine = create_engine(
            url,
            poolclass=NullPool,
            isolation_level="AUTOCOMMIT",
            use_native_hstore=False,
            connect_args={
                "connect_timeout": math.ceil(min(timeout, 10)),
                "client_encoding": "utf8",
            },
        )

    def begin(self, driver: Driver, *, write: bool) -> None:
        if write:
            # One lock for all writers: none can deadlock, and each sees the last one's work.
            driver.execute(
                "BEGIN ISOLATION LEVEL READ COMMITTED;"
                f"SET LOCAL lock_timeout = {max(1, round(self.timeout * 1000))};"
                f"SELECT pg_advisory_xact_lock({_WRITE_LOCK})",
                prepare=False,
            )
        else:
            driver.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")

    def commit(self, driver: Driver) -> None:
        driver.commit()

    def upsert(self, driver: Driver, table: Table, rows: Sequence[Row], add: bool) -> None:
        columns = map(list, zip(*rows, strict=True))
        arrays = dict(zip(table.c.keys(), columns, strict=True))
        driver.execute(_upsert_sql(table, add), arrays)

    def table_names(self, driver: Driver) -> set[str]:
        sql = "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()"
        return {name for (name,) in driver.execute(sql)}

    def explain(self, error: Exception) -> NbstoreError | None:
        if isinstance(error, psycopg.errors.LockNotAvailable):
            return BusyError(f"{self.name} stayed locked for {self.timeout:g} s; try again later")
        kind = BusyError if isinstance(error, psycopg.OperationalError) else ModelError
        return kind(f"{self.name}: {str(error).splitlines()[0]}")

    def is_stale(self, driver: Driver) -> bool:
        if driver.closed:
            return True
        # A server says nothing to an idle client but that it is closing.
        waiting = select.poll()
        waiting.register(driver, select.POLLIN)
        return bool(waiting.poll(0))

    def scrub(self, driver: Driver) -> None:
        driver.execute("VACUUM messages, tokens")

    def size(self, driver: Driver) -> int:
        return int(driver.execute("SELECT pg_database_size(current_database())").fetchone()[0])
