"""Finding the logs below the paths that a user named."""

import os
from collections.abc import Sequence
from contextlib import suppress
from glob import escape
from pathlib import Path

from msgspec import Struct, msgpack
from xxhash import xxh3_64

from turnclock.analyzer.model.errors import SavedReport, UnknownFormat, UnreadableLog
from turnclock.analyzer.model.report import Skipped
from turnclock.analyzer.pipeline.daily import daily_files
from turnclock.analyzer.pipeline.eval_runs import EVAL_RESULT, is_eval_telemetry, missing_runs
from turnclock.analyzer.pipeline.store import Store
from turnclock.analyzer.readers import agents, format_named
from turnclock.analyzer.readers.agent import Format, Head, JsonLines, Search
from turnclock.analyzer.readers.identify import (
    identify,
    is_named_like_a_log,
    starts_like_a_log,
    why_passed_over,
)
from turnclock.analyzer.readers.otel import TELEMETRY_FILE
from turnclock.analyzer.sources.files import open_log
from turnclock.analyzer.sources.records import refusal_of
from turnclock.analyzer.sources.walk import STDIN, FoundFile, Walker

Paths = Sequence[str | os.PathLike[str]]
_decode_heads = msgpack.Decoder(tuple[str, list[Head], list[bool]]).decode


class FoundLog(Struct, frozen=True, eq=False):
    """A file of a known format, or one session of a database."""

    file: FoundFile
    format: Format
    head: Head
    asked_for: bool = True
    """False for a file that was opened only in case it is a subagent's."""
    is_daily: bool = False
    """It is telemetry from `record --history`."""


class Discovery:
    def __init__(self, forced: Format | None, store: Store) -> None:
        self.logs: list[FoundLog] = []
        self.saved: list[FoundFile] = []
        """The saved reports that were named, or that lie in a named folder without logs."""
        self.saved_beside_logs: list[FoundFile] = []
        self.skipped: list[Skipped] = []
        self.barren: list[Path] = []
        """The named folders that hold no log."""
        self._forced, self._store, self._walker = forced, store, log_walker()

    def add(self, paths: Paths) -> None:
        """Every file ends up among the logs, among the skipped, or known to be something else."""
        barren = []
        for given in paths:
            files = list(self._walker.named([given]))
            logs, saved, skipped = len(self.logs), len(self.saved), len(self.skipped)
            for file in files:
                self._add(file)
            if len(self.logs) > logs:  # Reports among logs are on those logs, or are baselines.
                self.saved_beside_logs += [
                    f for f in self.saved[saved:] if f.path.name != EVAL_RESULT
                ]
                del self.saved[saved:]
            folder = Path(os.path.expanduser(given))
            if given != STDIN and folder.is_dir():
                self.skipped += missing_runs(folder, (file.path for file in files))
                if not (self.logs[logs:] or self.saved[saved:] or self.skipped[skipped:]):
                    barren.append(folder)
        # A folder yields nothing new if it was reached before, under this name or another.
        files = [*(log.file for log in self.logs), *self.saved] if barren else []
        reached = {above for file in files for above in file.path.resolve().parents}
        self.barren = [folder for folder in barren if folder.resolve() not in reached]

    def _add(self, file: FoundFile) -> None:
        asked_for = file.named or not is_eval_telemetry(file.path)
        try:
            known, heads = self._identified(file, self._forced)
            self.logs += [FoundLog(file, known, head, asked_for) for head in heads]
        except SavedReport:
            self.saved.append(file)
        except UnreadableLog as error:
            reason: str | None = str(error)
            if not file.named and not (file.problem and is_named_like_a_log(file.path)):
                reason = why_passed_over(file.path, error) if not file.problem else None
            if reason:
                self.skipped.append({"path": file.label, "reason": reason})

    def _identified(self, file: FoundFile, forced: Format | None) -> tuple[Format, list[Head]]:
        """A database's sessions change without its file changing, so they are never stored."""
        facts = "heads", file.absolute, file.named, forced and forced.name
        key = None if file.problem or file.is_piped else self._store.key(facts, [file.path])
        if stored := self._store.get(key):
            name, heads, neighbours = _decode_heads(stored)
            if neighbours == _neighbours(known := format_named(name), file.path):
                return known, heads
        known, heads = _identify(file, forced)
        if isinstance(known, JsonLines):
            self._store.put(key, msgpack.encode((known.name, heads, _neighbours(known, file.path))))
        return known, heads

    def add_relatives(self) -> None:
        """Looks for the subagents and telemetry of each log that was named by itself.

        It can be called again. A subagent that cannot be read shows in its parent's report, as a
        missing subagent.
        """
        searches: dict[Search, None] = {}
        for log in self.logs:
            if log.file.named and log.head.parent_id is None:
                with suppress(OSError):
                    searches |= dict.fromkeys(log.format.relatives(log.file.path, log.head))
                if not log.head.is_telemetry:
                    searches[log.file.path.parent, f"{TELEMETRY_FILE}*"] = None
        for folder, pattern in searches:
            with suppress(OSError):
                for path in sorted(folder.glob(pattern)):
                    self._add_relative(path)
        self._add_daily_telemetry()

    def _add_daily_telemetry(self) -> None:
        ids = [log.head.id for log in self.logs if log.head.id and log.asked_for]
        for file in (file for path in daily_files(ids) for file in self._walker.below(path)):
            try:
                known, (head, *_) = self._identified(file, None)
                self.logs.append(FoundLog(file, known, head, asked_for=False, is_daily=True))
            except UnreadableLog:
                self._walker.forget(file.path)

    def _add_relative(self, path: Path) -> None:
        for file in self._walker.below(path):
            try:
                known, heads = _identify(file, None)
                self.logs += [FoundLog(file, known, head, asked_for=False) for head in heads]
            except UnreadableLog:
                self._walker.forget(file.path)  # A young log may not show its format yet.


def log_walker() -> Walker:
    return Walker(name for agent in agents() for name in agent.output_folders)


def discover(paths: Paths, forced: Format | None = None, store: Store | None = None) -> Discovery:
    discovery = Discovery(forced, store or Store())
    discovery.add(paths)
    discovery.add_relatives()
    return discovery


def _neighbours(known: Format, path: Path) -> list[bool]:
    return [other.exists() for other in known.neighbours(path)]


def _identify(file: FoundFile, forced: Format | None) -> tuple[Format, list[Head]]:
    if file.problem:
        raise UnreadableLog(file.problem)
    is_expected = file.named or is_named_like_a_log(file.path)
    if not is_expected and not starts_like_a_log(file.path):
        with open_log(file.path) as opened:
            raise refusal_of(opened) or UnknownFormat("is not JSON")
    is_telemetry = file.path.name.startswith(TELEMETRY_FILE)
    return identify(file.path, forced if is_expected and not is_telemetry else None)


def stamp_of(paths: Paths) -> str:
    """A text that changes when a file below the paths does, or a log beside a named one."""
    digest = xxh3_64()
    for file in log_walker().named(paths):
        beside = file.path.parent.glob(f"{escape(file.path.stem)}*") if file.named else ()
        for other in (file, *(found for path in beside for found in log_walker().below(path))):
            digest.update(ascii((other.label, other.size, other.changed_ns)).encode())
    return digest.hexdigest()
