"""Public corpora by name: download, verify and cache them."""

import hashlib
import os
import time
from collections.abc import Callable
from pathlib import Path

from nbstore.errors import SourceError

# Called with a file's name, the bytes received so far, and its size if the server tells.
Progress = Callable[[str, int, int | None], None]

BASE_URL = "https://spamassassin.apache.org/old/publiccorpus/"
TIMEOUT_SECONDS = 30.0
RETRY_PAUSES = (0.5, 2.0)
MAX_DOWNLOAD_BYTES = 100 * 2**20

_SHA256 = {
    "spamassassin-2002": {
        "20021010_easy_ham": "f9fc56e1f68780f9afdc6d23a2e24c4584af988afc58bbfabae500e51f3a2f36",
        "20021010_hard_ham": "7cd46378877e00caa4e943920a854e2ef95ac29e296cf2a3ce691fb4104c4fbd",
        "20021010_spam": "048c2d2e61ff13f7cef88788c7184ee57dbc9049c58e5bd706fdb8537e9bac81",
    },
    "spamassassin-2003": {
        "20030228_easy_ham": "2b7b65904bcfcc31d2b5f51946f2d261370b257402cbbd62930b46ab83367438",
        "20030228_easy_ham_2": "b4bd3dc5ae5b40f38e99a0e41ad7d16b428b56e818e3a6ffa07330d62004dd38",
        "20030228_hard_ham": "ce2ce67880643dbde65ea7f85bffbfe4417349c4bd80b6b0de56262ae6b0a9c9",
        "20030228_spam": "c08debc32413804949a866be45ef78195cec2cbafd1da744ed76cdb860589743",
        "20050311_spam_2": "44280a0e28bf7645b2279e8e42659271ad82c6f40bf8d364dbda7f1df344a765",
    },
}
CORPORA = ("sample", *_SHA256)


def fetch(name: str, progress: Progress | None = None) -> list[Path]:
    """The files of a corpus, ready for `read`. Only what the cache lacks is downloaded."""
    if name == "sample":
        return [Path(__file__).with_name("sample.tsv")]
    if name not in _SHA256:
        raise SourceError(f"no corpus is called {name!r}; choose from {', '.join(CORPORA)}")
    from platformdirs import user_cache_path

    cache = user_cache_path("nbstore") / "corpora"
    base = (os.environ.get("NBSTORE_CORPUS_URL") or BASE_URL).rstrip("/")
    files = {cache / f"{stem}.tar.bz2": digest for stem, digest in _SHA256[name].items()}
    try:
        for path, digest in files.items():
            if not (path.is_file() and _sha256(path.read_bytes()) == digest):
                cache.mkdir(parents=True, exist_ok=True)
                _save(path, _download(f"{base}/{path.name}", digest, progress))
    except OSError as error:
        raise SourceError(f"cannot use the cache in {cache}: {error.strerror}") from error
    return list(files)


def _sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _save(path: Path, data: bytes) -> None:
    partial = path.with_name(f"{path.name}.{os.getpid()}.part")
    try:
        partial.write_bytes(data)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _download(url: str, digest: str, progress: Progress | None) -> bytes:
    import requests

    for pause in (0, *RETRY_PAUSES):
        time.sleep(pause)
        try:
            data = _get(url, progress)
            if _sha256(data) == digest:
                return data
            cause = "its SHA-256 is wrong"
        except requests.HTTPError as error:
            status = error.response.status_code
            cause = f"HTTP status {status}"
            if status < 500 and status not in (408, 429):
                break
        except requests.Timeout:
            cause = "timed out"
        except requests.exceptions.SSLError:
            cause = "TLS failed"
        except requests.RequestException as error:
            cause = "not a valid address" if isinstance(error, ValueError) else "connection failed"
    raise SourceError(
        f"cannot download {url}: {cause}; get the archives another way and run"
        " `nbstore import FOLDER/*.tar.bz2`, or set NBSTORE_CORPUS_URL to a mirror"
    )


def _get(url: str, progress: Progress | None) -> bytes:
    import requests

    with requests.get(url, stream=True, timeout=TIMEOUT_SECONDS) as response:
        response.raise_for_status()
        length, data = response.headers.get("Content-Length", ""), bytearray()
        for block in response.iter_content(2**16):
            data += block
            if progress:
                progress(
                    url.rpartition("/")[2], len(data), int(length) if length.isdecimal() else None
                )
            if len(data) > MAX_DOWNLOAD_BYTES:
                break
    return bytes(data)
