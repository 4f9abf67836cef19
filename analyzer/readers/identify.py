"""Telling from a file's content which agent wrote it, and which sessions it holds."""

import re
from io import BufferedReader
from pathlib import Path

from turnclock.analyzer.model.errors import EmptyLog, NotASession
from turnclock.analyzer.readers import AGENTS, formats
from turnclock.analyzer.readers.agent import Database, Format, Head, JsonLines
from turnclock.analyzer.sources.files import is_sqlite, open_log, starts_like_json
from turnclock.analyzer.sources.records import opening_records

_LINES_NAME = re.compile(r"\.(jsonl|ndjson)(\.zst)?(\.gz)?$", re.IGNORECASE)


def identify(path: Path, forced: Format | None = None) -> tuple[Format, list[Head]]:
    """Raises `NotASession` for a sound file of another kind, and `UnreadableLog` for a bad one."""
    candidates = [forced] if forced else formats()
    try:
        with open_log(path) as file:
            if is_sqlite(file):
                return _ask_databases(path, candidates)
            return _sniff(file, path, candidates, forced)
    except EmptyLog as error:
        if any(agent.empty_names and re.match(agent.empty_names, path.name) for agent in AGENTS):
            raise NotASession(str(error)) from None
        raise


def is_named_like_a_log(path: Path) -> bool:
    patterns = (agent.log_names for agent in AGENTS if agent.log_names)
    name = path.name.lower()
    return bool(_LINES_NAME.search(name)) or any(re.match(p, name) for p in patterns)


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
    for record in opening_records(file):
        for candidate in candidates:
            if isinstance(candidate, JsonLines) and (head := candidate.sniff(record, path)):
                return candidate, [head]
        if "schemaVersion" in record and ("sessions" in record or "timing" in record):
            raise NotASession("is a saved turnclock report, not a session log")
    if isinstance(forced, JsonLines):
        return forced, [Head()]
    raise NotASession("is JSON, but not a session log of a known format")
