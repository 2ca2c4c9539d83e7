"""New models, empty or copied. Nobody ever sees one half made."""

import os

from sqlalchemy import delete

from nbstore.errors import ModelError
from nbstore.models.settings import Settings
from nbstore.store import schema, versions
from nbstore.store.backend import Backend
from nbstore.store.session import Session
from nbstore.store.store import SAVE_SETTINGS, Store


def create(backend: Backend, settings: Settings) -> bool:
    """Make an empty model unless there is one, and say whether this call made it."""
    if backend.exists():
        with Session(backend) as session, session.transaction(write=False):
            if versions.revision(session):
                return False
        backend.touch()
        return _fill(backend, settings)
    try:
        with backend.draft() as draft:
            return _fill(draft, settings)
    except FileExistsError:  # Another process was quicker.
        return create(backend, settings)


def _fill(backend: Backend, settings: Settings) -> bool:
    with Session(backend) as session, session.transaction(write=True):
        if versions.revision(session):
            return False
        versions.migrate(session)
        session.run(SAVE_SETTINGS, **settings._asdict())
        return True


def copy(original: Store, backend: Backend, replace: bool) -> None:
    """Row by row, so that one routine serves every pair of databases."""
    taken = ModelError(f"{backend.name} already exists; add --force to replace it")
    if backend.is_same(original.backend):
        raise ModelError(f"{backend.name} is the model itself; choose another place")
    if os.path.isdir(backend.location):
        raise ModelError(f"{backend.name} is a folder; give the name of a file")
    try:
        with (
            original.snapshot() as snapshot,
            backend.draft(like=original.backend, replace=replace) as draft,
            Store(draft) as target,
        ):
            if not create(draft, snapshot.settings) and not replace:
                raise taken
            with target.writing():
                _copy_rows(snapshot, target)
    except FileExistsError:
        raise taken from None


def _copy_rows(original: Store, target: Store) -> None:
    for table in schema.metadata.sorted_tables:
        if table.primary_key:
            target.run(delete(table))
            for page in original.pages(table, 5_000):
                target.upsert(table, page)
    target.set_settings(original.settings)
    target.counts.totals, target.ledger = original.counts.totals, original.ledger
    target.save()
