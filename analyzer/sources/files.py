"""Opening a log, compressed or not."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BufferedReader, FileIO
from itertools import islice
from pathlib import Path
from typing import IO, Any, cast

from turnclock.analyzer.model.errors import TurnclockError, UnreadableLog, os_cause

MAX_LINE_BYTES = 128 * 2**20
MAX_EXPANSION = 200
"""Real logs shrink 5 to 30 times. Small files may expand further, up to `ANY_EXPANSION_BYTES`."""
ANY_EXPANSION_BYTES = 64 * 2**20

_GZIP, _ZSTD, _XZ, _BZIP2 = b"\x1f\x8b", b"\x28\xb5\x2f\xfd", b"\xfd7zX", b"BZh"
_COMPRESSED = (_GZIP, _ZSTD, _XZ, _BZIP2)
_BUFFER_BYTES = 2**16
_MOST_PACKED_NAMES = 1000


class BrokenArchive(UnreadableLog):
    """Compressed data that is cut or corrupt. What came before it is sound."""


@contextmanager
def open_log(path: Path) -> Iterator[BufferedReader]:
    """The log's plain bytes. A failure while opening or reading becomes `UnreadableLog`."""
    try:
        with BufferedReader(FileIO(path), _BUFFER_BYTES) as file:
            magic = file.peek(4)[:4]
            if magic.startswith(_COMPRESSED):
                with _decompressed(file, magic) as plain:
                    yield plain
            else:
                yield cast(BufferedReader, file)
    except OSError as error:
        raise UnreadableLog(os_cause(error)) from error


def lines_of(path: Path) -> Iterator[bytes]:
    with open_log(path) as file:
        yield from file


def _zstd() -> Any:
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    return zstd


def unzstd(data: bytes) -> bytes | None:
    """None if the data is damaged. The result is cut at the limit for a line."""
    try:
        return bytes(_zstd().ZstdDecompressor().decompress(data, MAX_LINE_BYTES))
    except _zstd().ZstdError:
        return None


@contextmanager
def _decompressed(file: IO[bytes], magic: bytes) -> Iterator[BufferedReader]:
    import bz2
    import gzip
    import lzma
    import zlib

    openers: dict[bytes, Any] = {
        _GZIP: gzip.open,
        _ZSTD: _zstd().open,
        _XZ: lzma.open,
        _BZIP2: bz2.open,
    }
    try:
        with next(o for start, o in openers.items() if magic.startswith(start))(file) as plain:
            yield cast(BufferedReader, plain)
    except (EOFError, zlib.error, gzip.BadGzipFile, _zstd().ZstdError, lzma.LZMAError) as error:
        raise BrokenArchive("the compressed data is cut or corrupt") from error


def read_text(path: Path) -> str:
    """A small file that a person wrote."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise TurnclockError(f"{path}: {os_cause(error)}") from error
    except UnicodeDecodeError as error:
        raise TurnclockError(f"{path}: is not UTF-8 text; save it as UTF-8") from error


def invisible_fault(text: str) -> str:
    """A hint to append to a syntax error. Text pasted from a web page often has no-break spaces."""
    line = text.partition("\xa0")[0].count("\n") + 1
    return f"; line {line} has a no-break space, so retype it" if "\xa0" in text else ""


def archive_kind(start: bytes) -> str | None:
    """What a file is, if its first bytes show that it packs other files."""
    kinds = {b"PK\x03\x04": "zip", b"7z\xbc\xaf": "7z", b"\x04\x22\x4d\x18": "lz4", b"Rar!": "rar"}
    return "tar" if start[257:262] == b"ustar" else kinds.get(start[:4])


def packed_names(path: Path, kind: str) -> list[str]:
    """The first names in an archive, or none if it cannot be listed."""
    import tarfile
    import zipfile

    with suppress(UnreadableLog, OSError, tarfile.TarError, zipfile.BadZipFile):
        if kind == "zip":
            with zipfile.ZipFile(path) as archive:
                return archive.namelist()
        with open_log(path) as file, tarfile.open(fileobj=file, mode="r|") as stream:
            return [member.name for member in islice(stream, _MOST_PACKED_NAMES)]
    return []


def is_sqlite(file: BufferedReader) -> bool:
    return file.peek(16).startswith(b"SQLite format 3\0")


def is_compressed(path: Path) -> bool:
    with path.open("rb", buffering=0) as file:
        return file.read(4).startswith(_COMPRESSED)


def refuse_endless(path: Path) -> None:
    """Expand a compressed file once without parsing it, so that a bomb is refused at once."""
    # Whatever else is wrong with the file, the real read will find and report.
    with suppress(OSError, BrokenArchive), path.open("rb", buffering=0) as file:
        if (magic := file.read(4)).startswith(_COMPRESSED):
            file.seek(0)
            with _decompressed(file, magic) as plain:
                while plain.read(2**22):
                    if plain.tell() > max(ANY_EXPANSION_BYTES, MAX_EXPANSION * file.tell()):
                        raise UnreadableLog(
                            f"expands to over {MAX_EXPANSION} times its size; "
                            "decompress it yourself if it really is a log"
                        )
