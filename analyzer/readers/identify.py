"""Telling from a file's content which agent wrote it, and which sessions it holds."""

import re
from io import BufferedReader
from pathlib import Path

from turnclock.analyzer.model.errors import (
    EmptyLog,
    NotASession,
    SavedReport,
    UnknownFormat,
    UnreadableLog,
)
from turnclock.analyzer.readers import agents, formats
from turnclock.analyzer.readers.agent import Database, Format, Head, JsonLines
from turnclock.analyzer.sources.files import (
    archive_kind,
    is_sqlite,
    open_log,
    packed_names,
)
from turnclock.analyzer.sources.records import opening_records, starts_like_json

_LINES_NAME = re.compile(
    r"\.(jsonl|ndjson)(\.\d+)?(\.(gz|zst|xz|bz2|lz4|lzma|br|7z|zip|z))*$", re.IGNORECASE
)
_DATA_NAME = r"(?i)\.(json|log)\b"
_PROSE_OR_CODE = (
    r"\.(md|mdx|rst|html?|py|pyc|ipynb|[cm]?[jt]sx?|rs|go|java|rb|sh|ya?ml|toml|snap)$"
    r"|-(wal|shm|journal)$"
)
"""Such files may quote a log without being one."""
_SEARCHED_BYTES = 2**16
_SAVED = "is a saved turnclock report, not a session log"
_SAVED_START = re.compile(
    rb'(?:\xef\xbb\xbf)?\s*\{\s*"schemaVersion":\s*\d+,\s*"(?:sessions":\s*\[|session":\s*\{)'
)


def identify(path: Path, forced: Format | None = None) -> tuple[Format, list[Head]]:
    """Raises `NotASession` for a sound file of another kind, and `UnreadableLog` for a bad one."""
    candidates = [forced] if forced else formats()
    try:
        with open_log(path) as file:
            if is_sqlite(file):
                return _ask_databases(path, candidates)
            return _sniff(file, path, candidates, forced)
    except EmptyLog as error:
        if any(agent.empty_names and re.match(agent.empty_names, path.name) for agent in agents()):
            raise NotASession(str(error)) from None
        raise


def is_named_like_a_log(path: Path) -> bool:
    patterns = (agent.log_names for agent in agents() if agent.log_names)
    name = path.name.lower()
    return bool(_LINES_NAME.search(name)) or any(re.match(p, name) for p in patterns)


def why_passed_over(path: Path, error: UnreadableLog) -> str | None:
    """What to say of a file in a folder that could not be read, or None if it is no log at all."""
    if not isinstance(error, NotASession) and is_named_like_a_log(path):
        return str(error)
    if type(error) in (NotASession, SavedReport) or re.search(_PROSE_OR_CODE, path.name):
        return None
    try:
        with open_log(path) as file:
            start = file.read(_SEARCHED_BYTES)
    except UnreadableLog as unopened:
        return str(unopened) if re.search(_DATA_NAME, path.name) else None
    if kind := archive_kind(start):
        holds_logs = any(is_named_like_a_log(Path(name)) for name in packed_names(path, kind))
        return str(error) if holds_logs else None
    # Without these bytes, UTF-16 and JSON inside a JSON string both read like plain JSON.
    text = start.translate(None, b"\0\\ ").decode("latin-1")
    agent = next((agent for agent in agents() if re.search(agent.telltale, text)), None)
    if agent is None or "resourceMetrics" in text[:50]:
        return None
    if isinstance(error, UnknownFormat):
        return (
            f"seems to hold {agent.name} records, but after other text, inside other JSON or in an "
            "unknown form; save the bare records, or move the file away"
        )
    return str(error)


def starts_like_a_log(path: Path) -> bool:
    with open_log(path) as file:
        return starts_like_json(file) or is_sqlite(file)


def foreign_types(own: JsonLines) -> frozenset[str]:
    """Record types which show that a log of another format was appended."""
    marks = {known.mark for known in formats() if isinstance(known, JsonLines) and known.mark}
    return frozenset(marks - {own.mark} if own.mark else ())


def _ask_databases(path: Path, candidates: list[Format]) -> tuple[Format, list[Head]]:
    for candidate in candidates:
        if isinstance(candidate, Database) and (heads := candidate.heads(path)):
            return candidate, heads
    raise NotASession("is a database, but holds no session of a known agent")


def _sniff(
    file: BufferedReader, path: Path, candidates: list[Format], forced: Format | None
) -> tuple[Format, list[Head]]:
    if _SAVED_START.match(file.peek(256)):  # This also knows a report that was cut short.
        raise SavedReport(_SAVED)
    for record in opening_records(file):
        for candidate in candidates:
            if isinstance(candidate, JsonLines) and (head := candidate.sniff(record, path)):
                return candidate, [head]
        lists = (record.get(name) for name in ("sessions", "results", "subagents"))
        if "schemaVersion" in record and any(isinstance(own, list) for own in lists):
            raise SavedReport(_SAVED)
    if isinstance(forced, JsonLines):
        return forced, [Head()]
    raise UnknownFormat("is JSON, but not a session log of a known format")
