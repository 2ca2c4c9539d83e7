"""Open compressed files and archives as streams. Nothing is unpacked to disk."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import IO, Any, Self, cast

from nbstore.sources.folders import NOT_A_FILE

FREE_EXPANSION_BYTES = 512 * 2**20
MAX_EXPANSION = 200  # Real mail shrinks 3 to 20 times.

_EXPANDS_TOO_FAR = f"expands to more than {MAX_EXPANSION} times its size"
_COMPRESSION = re.compile(
    rb"(?P<gzip>\x1f\x8b\x08)|(?P<bz2>BZh[1-9](?:1AY&SY|\x17rE8P))"
    rb"|(?P<lzma>\xfd7zXZ\0|\]\0\0)|(?P<zstandard>\x28\xb5\x2f\xfd)"
)

# A member's name, its size, and its content or the reason why it has none.
Member = tuple[str, int, IO[bytes] | str]


@contextmanager
def _damage_as_os_error() -> Iterator[None]:
    """Each format's library has errors of its own, and damage raises many built-in ones too."""
    try:
        yield
    except OSError:
        raise
    except Exception as error:
        raise OSError(f"damaged or cut short ({error})") from error


class _Rewound(io.RawIOBase):
    """A stream with its head put back, which a pipe cannot do by seeking."""

    def __init__(self, head: bytes, rest: IO[bytes]) -> None:
        self._head, self._rest, self.consumed = io.BytesIO(head), rest, 0

    def read(self, size: int = -1) -> bytes:
        data = self._head.read(size)
        if len(data) < size:
            data += self._rest.read(size - len(data))
        self.consumed += len(data)
        return data


class _Unpacked(io.RawIOBase):
    """A library's stream that gives all that is readable before it fails, with an OSError."""

    def __init__(self, stream: Any, packed: _Rewound | None = None) -> None:
        self._stream, self._packed, self._size = stream, packed, 0
        self._error: OSError | None = None

    def read(self, size: int = -1) -> bytes:
        parts = []
        try:
            with _damage_as_os_error():
                while size and not self._error and (part := self._stream.read1(min(size, 2**18))):
                    parts.append(part)
                    size -= len(part)
                    self._size += len(part)
                    if self._packed and _expands_too_far(self._size, self._packed.consumed):
                        raise OSError(_EXPANDS_TOO_FAR)
        except OSError as error:
            self._error = error
        if self._error and not parts:
            raise self._error
        return b"".join(parts)


def _expands_too_far(size: int, packed_size: int) -> bool:
    return size > max(FREE_EXPANSION_BYTES, MAX_EXPANSION * packed_size)


def decompressed(head: bytes, rest: IO[bytes]) -> IO[bytes] | None:
    """None if the data is not compressed."""
    match = _COMPRESSION.match(head)
    if not match:
        return None
    packed = _Rewound(head, rest)
    stream = import_module(str(match.lastgroup)).open(packed, "rb")
    return cast(IO[bytes], _Unpacked(stream, packed))


@contextmanager
def seekable(head: bytes, rest: IO[bytes]) -> Iterator[IO[bytes]]:
    """The whole stream, for formats that are not read front to back in one pass."""
    if rest.seekable() and rest.tell() == len(head):
        rest.seek(0)
        yield rest
        return
    import shutil
    import tempfile

    with tempfile.TemporaryFile() as copy:
        copy.write(head)
        shutil.copyfileobj(rest, copy)
        copy.seek(0)
        yield copy


def members(head: bytes, rest: IO[bytes]) -> Iterator[Member] | None:
    """None if the data is no archive."""
    if head.startswith((b"ustar\0", b"ustar  \0"), 257):
        return _tar_members(cast(IO[bytes], _Rewound(head, rest)))
    return _zip_members(head, rest) if head.startswith((b"PK\3\4", b"PK\5\6")) else None


def _tar_members(stream: IO[bytes]) -> Iterator[Member]:
    import tarfile

    class CheckedHeader(tarfile.TarInfo):
        """`tarfile` takes a damaged or missing header for the end of the archive."""

        @classmethod
        def frombuf(cls, buf: bytes | bytearray, encoding: str, errors: str) -> Self:
            try:
                return super().frombuf(buf, encoding, errors)
            except tarfile.HeaderError as error:
                if buf == bytes(tarfile.BLOCKSIZE):
                    raise
                raise tarfile.ReadError(error) from error

    with _damage_as_os_error(), tarfile.open(None, "r|", stream, tarinfo=CheckedHeader) as tar:
        while member := tar.next():
            tar.members.clear()  # type: ignore[attr-defined]  # It would keep every header.
            if member.isfile() and not member.issparse():
                yield member.name, member.size, cast(IO[bytes], _Unpacked(tar.extractfile(member)))
            elif not member.isdir():
                yield member.name, 0, NOT_A_FILE
        while stream.read(2**16):  # The compression's checksum comes last.
            pass


def _zip_members(head: bytes, rest: IO[bytes]) -> Iterator[Member]:
    import stat
    import zipfile

    with _damage_as_os_error(), seekable(head, rest) as file, zipfile.ZipFile(file) as archive:
        packed_size, size = file.seek(0, io.SEEK_END), 0
        for member in archive.infolist():
            name = member.filename
            if member.flag_bits & 1:
                yield name, 0, "encrypted"
            elif stat.S_ISLNK(member.external_attr >> 16):
                yield name, 0, NOT_A_FILE
            elif _expands_too_far(member.file_size, member.compress_size):
                yield name, 0, _EXPANDS_TOO_FAR
            elif not member.is_dir():
                size += member.file_size
                if _expands_too_far(size, packed_size):
                    raise OSError(_EXPANDS_TOO_FAR)
                with archive.open(member) as content:
                    yield name, member.file_size, cast(IO[bytes], _Unpacked(content))
