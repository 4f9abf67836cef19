"""One reader per log format. Nothing outside this package knows a format."""

from pathlib import Path

from turnclock.analyzer.model.errors import EmptyLog, NotASession, TurnclockError
from turnclock.analyzer.readers.base import Format, Head
from turnclock.analyzer.readers.claude import CLAUDE_LOG, CLAUDE_STREAM, may_be_left_empty
from turnclock.analyzer.readers.codex import CODEX_LOG, CODEX_STREAM
from turnclock.analyzer.readers.gemini import GEMINI_LOG, GEMINI_STREAM
from turnclock.analyzer.readers.otel import OTEL
from turnclock.analyzer.readers.pi import PI
from turnclock.analyzer.sources.files import open_log
from turnclock.analyzer.sources.records import opening_records
from turnclock.analyzer.wording.suggest import unknown_name

FORMATS = {
    known.name: known
    for known in (
        PI,
        CLAUDE_LOG,
        CLAUDE_STREAM,
        CODEX_LOG,
        CODEX_STREAM,
        GEMINI_LOG,
        GEMINI_STREAM,
        OTEL,
    )
}
_STREAM = "-stream"


def agent_of(format_name: str) -> str:
    return format_name.removesuffix(_STREAM)


def is_stream(format_name: str) -> bool:
    return format_name.endswith(_STREAM)


def format_named(name: str) -> Format:
    aliases = {"pi-stream": "pi", "claude": "claude-code", "otlp": "otel"}
    if found := FORMATS.get(aliases.get(name, name)):
        return found
    raise TurnclockError(unknown_name("log format", name, FORMATS))


def foreign_types(own: Format) -> frozenset[str]:
    """Record types which show that a log of another format was appended."""
    marks = (other.mark for other in FORMATS.values() if own.mark and other.mark != own.mark)
    return frozenset(filter(None, marks))


def identify(path: Path, forced: Format | None = None) -> tuple[Format, Head]:
    """Tell a file's format by its content."""
    try:
        return _sniff(path, forced)
    except EmptyLog as error:
        raise NotASession(str(error)) if may_be_left_empty(path) else error from None


def _sniff(path: Path, forced: Format | None) -> tuple[Format, Head]:
    with open_log(path) as file:
        for record in opening_records(file):
            for candidate in [forced] if forced else FORMATS.values():
                if head := candidate.sniff(record, path):
                    return candidate, head
            if "schemaVersion" in record and ("sessions" in record or "timing" in record):
                raise NotASession("is a saved turnclock report, not a session log")
    if forced:
        return forced, Head()
    raise NotASession("is JSON, but not a session log of a known format")
