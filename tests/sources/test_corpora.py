import hashlib
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from nbstore.errors import SourceError
from nbstore.sources import corpora, read
from tests.helpers import contents, mail
from tests.sources.test_archives import tar

ARCHIVE = tar({"spam/1": mail()}, "bz2")


@pytest.fixture(autouse=True)
def script(tmp_path, monkeypatch):
    """How a loopback server answers its next requests. Each answer is used up."""
    answers, finished = [], threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            answer = answers.pop(0) if self.path == "/mirror/tiny.tar.bz2" else 400
            if answer == "stall":
                finished.wait()
                return
            self.send_response(answer if isinstance(answer, int) else 200)
            self.send_header("Content-Length", str(len(ARCHIVE)))
            self.end_headers()
            self.wfile.write({"cut": ARCHIVE[:20], "wrong": ARCHIVE[::-1]}.get(answer, ARCHIVE))

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("NBSTORE_CORPUS_URL", f"http://127.0.0.1:{server.server_port}/mirror")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr("platformdirs.user_cache_path", lambda _: tmp_path)
        monkeypatch.setattr(corpora, "RETRY_PAUSES", (0, 0))
        monkeypatch.setitem(corpora._SHA256, "tiny", {"tiny": hashlib.sha256(ARCHIVE).hexdigest()})
        yield answers
        finished.set()
        server.shutdown()


def test_a_download_is_retried_reported_and_cached(script):
    script += [503, "cut", 200]
    reports = []
    paths = corpora.fetch("tiny", lambda *report: reports.append(report))
    assert contents(*paths) == [mail()]
    assert reports[-1] == ("tiny.tar.bz2", len(ARCHIVE), len(ARCHIVE))
    assert corpora.fetch("tiny") == paths


def test_a_damaged_file_in_the_cache_is_replaced(script):
    script += [200, 200]
    corpora.fetch("tiny")[0].write_bytes(b"damaged")
    assert corpora.fetch("tiny")[0].read_bytes() == ARCHIVE


@pytest.mark.parametrize(
    ("answers", "cause"),
    [
        ([404], "HTTP status 404"),
        ([500] * 3, "HTTP status 500"),
        (["wrong"] * 3, "SHA-256"),
        (["cut"] * 3, "connection failed"),
        (["stall"] * 3, "timed out"),
    ],
)
def test_a_failed_download_leaves_nothing(script, tmp_path, monkeypatch, answers, cause):
    monkeypatch.setattr(corpora, "TIMEOUT_SECONDS", 0.1 if "stall" in answers else 30)
    script += answers
    with pytest.raises(SourceError, match=cause):
        corpora.fetch("tiny")
    assert list((tmp_path / "corpora").iterdir()) == []


def test_offline_the_error_says_how_to_import_from_disk(monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("NBSTORE_CORPUS_URL", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        with pytest.raises(SourceError, match=r"connection failed.*nbstore import FOLDER"):
            corpora.fetch("tiny")


def test_the_sample_needs_no_network():
    (path,) = corpora.fetch("sample")
    labels = [message.is_spam for message in read(path, labelled=True)]
    assert labels == [line.startswith(b"spam") for line in path.read_bytes().splitlines()[1:]]


def test_an_unknown_corpus_lists_the_known_ones():
    with pytest.raises(SourceError, match="sample, spamassassin-2002, spamassassin-2003"):
        corpora.fetch("other")
