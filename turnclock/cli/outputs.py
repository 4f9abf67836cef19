"""Where a result goes: standard output, and any files named with -o."""

import sys
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import TextIO

from turnclock.analyzer.model.errors import EmptyLog, NotASession, TurnclockError, UnreadableLog
from turnclock.analyzer.output.atomic import check_writable, write_named
from turnclock.analyzer.output.private import refuse_tracked
from turnclock.analyzer.output.render import EXTENSIONS, OutputFormat, Presentation, render
from turnclock.analyzer.readers.identify import identify, is_named_like_a_log
from turnclock.cli.streams import emit


def text_formats(
    redact: bool, *, pages_only: bool = False, summary: bool = False
) -> set[OutputFormat]:
    """The formats that show conversation text. Verdicts have it only in their pages' timelines."""
    if redact:
        return set()
    if pages_only:
        return {"html"}
    return {"html", "text"} if summary else {"html", "text", "json", "jsonl"}


class Outputs:
    """Made before the work, so that a bad path or format costs nothing."""

    def __init__(
        self,
        output: OutputFormat,
        files: Iterable[Path] | None,
        verdicts: bool,
        with_text: Collection[OutputFormat],
        to_be_made: Path | None = None,
    ) -> None:
        """`with_text` has the formats in which this result holds conversation text.

        `to_be_made` is a folder that the command is about to create, and may hold files.
        """
        self.output = output
        self.files = {path: _format_of(path) for path in files or ()}
        self.formats = {output, *self.files.values()}
        if not verdicts and self.formats & {"junit", "github"}:
            raise TurnclockError("JUnit and annotations need verdicts: use check, compare or eval")
        for path in (path for path in self.files if path.parent != to_be_made):
            check_writable(path)
            refuse_to_overwrite_log(path)
        self.expect_text(with_text)

    def expect_text(self, formats: Collection[OutputFormat]) -> None:
        """A command calls this again if it learns from its input that more formats get text."""
        self.with_text = formats
        for path in (path for path, output in self.files.items() if output in formats):
            refuse_tracked(path)

    def write(self, shown: Presentation, stream: TextIO | None = None) -> None:
        self.write_files(shown)
        self.print(shown, stream or sys.stdout)

    def write_files(self, shown: Presentation) -> None:
        private = [path for path, output in self.files.items() if output in self.with_text]
        write_named({path: render(shown, output) for path, output in self.files.items()}, private)

    def print(self, shown: Presentation, stream: TextIO) -> None:
        emit(render(shown, self.output, stream.isatty()), stream)


def refuse_to_overwrite_log(path: Path, exporting: bool = False) -> None:
    """An export may replace an earlier export. A file named like a log may be a damaged one."""
    try:
        if path.is_file() and not (identify(path)[1][0].is_export and exporting):
            raise TurnclockError(f"{path}: is a session log, and logs are never written to")
    except (NotASession, EmptyLog):
        return
    except UnreadableLog as error:
        if is_named_like_a_log(path):
            raise TurnclockError(f"{path}: may be a log, so it is kept ({error})") from None


def _format_of(path: Path) -> OutputFormat:
    if output := EXTENSIONS.get(path.suffix.lower()):
        return output
    known = ", ".join(EXTENSIONS)
    raise TurnclockError(f"{path}: the extension must be one of {known}; or use --format and >")
