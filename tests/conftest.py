import os
import uuid
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from sqlalchemy import make_url

from nbstore import Classifier
from tests.helpers import Command, mails

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def private_home(tmp_path_factory, monkeypatch):
    """No test can reach the model or the cache of whoever runs it."""
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("HOME", str(home))
    for name in ("NBSTORE_DB", "NBSTORE_TIMEOUT", "XDG_DATA_HOME", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    return home


@pytest.fixture(scope="session")
def corpora():
    folder = Path(__file__).parents[2] / "shared" / "corpora"
    if not folder.is_dir():
        pytest.skip("the real corpora are not in ../shared/corpora")
    return folder


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.db"


@pytest.fixture
def postgres():
    """The URL of a new, empty database."""
    if not (server := os.environ.get("NBSTORE_TEST_POSTGRES")):
        pytest.skip("NBSTORE_TEST_POSTGRES does not give the URL of a server")
    import psycopg

    name = f"nbstore_test_{uuid.uuid4().hex}"
    with psycopg.connect(server, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
        yield make_url(server).set(database=name).render_as_string(hide_password=False)
        admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(params=["path", "postgres"])
def location(request):
    """A place for a model, on each database in turn."""
    return str(request.getfixturevalue(request.param))


@pytest.fixture
def classifier(location):
    with Classifier(location) as classifier:
        yield classifier


@pytest.fixture
def trained(path):
    """The model at `path`, after an import of 120 emails."""
    with Classifier(path) as classifier:
        classifier.import_messages(mails(120))
        yield classifier


@pytest.fixture
def nbstore(path):
    """The command, with its model at `path`."""
    return Command(path)
