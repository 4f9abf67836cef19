"""Getting records: from the store where it has them, and otherwise from the logs."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial

from msgspec import Struct, msgpack

from turnclock.analyzer.model.record import Record
from turnclock.analyzer.model.report import Skipped, threads
from turnclock.analyzer.model.session import Session
from turnclock.analyzer.pipeline.record import Encoded, Source, encoded
from turnclock.analyzer.pipeline.store import Store
from turnclock.analyzer.pipeline.workers import read_all
from turnclock.analyzer.sources.worktrees import repository_of


class Loaded(Struct, eq=False):
    """A session's record, and where to read it again."""

    record: Record
    source: Source
    place: int
    """Its place among the source's sessions."""

    @property
    def is_archived(self) -> bool:
        """It comes from the kept history, and its source has no logs."""
        return self.record["session"]["archived"]

    def conversation(self) -> Session | None:
        """Reads the session again, with its whole text. It is None if the log is gone."""
        found = [] if self.is_archived else self.source.sessions()[self.place :]
        return found[0] if found and found[0].id == self.record["session"]["id"] else None


class Loader:
    def __init__(
        self, store: Store, jobs: int, progress: Callable[[int, int], None], expects_text: bool
    ) -> None:
        """With `expects_text`, the first read also keeps the text, which spares a second read."""
        self.store, self.jobs, self.progress = store, jobs, progress
        self.expects_text = expects_text
        self.skipped: dict[str, Skipped] = {}
        self._loaded: dict[Source, list[Loaded]] = {}
        self._has_text: set[Source] = set()
        self._repository_of = cache(repository_of)

    def load(self, sources: Sequence[Source]) -> list[Loaded]:
        # A file may change while it is read, so its key must be taken first.
        keys = {source: self._key(source) for source in sources}
        for source, key in keys.items():
            if stored := self.store.get(key):
                self._take(source, stored)
        missing = [source for source in sources if source not in self._loaded]
        for source, result in self._read(missing, self.expects_text):
            if result.is_whole:  # A file that could not be read may be readable next time.
                self.store.put(keys[source], result.records)
            self.skipped |= {item["path"]: item for item in result.skipped}
            self._take(source, result.records_with_text or result.records)
        return [session for source in sources for session in self._loaded[source]]

    def add_text(self, sessions: Iterable[Loaded]) -> None:
        """Reads the sessions' logs again for their text. A log that has gone leaves it out."""
        sources = dict.fromkeys(s.source for s in sessions if not s.is_archived)
        for source, result in self._read([s for s in sources if s not in self._has_text], True):
            fresh = self._decoded(result.records_with_text or result.records, source)
            for session, record in zip(self._loaded[source], fresh, strict=False):
                session.record = record

    def _take(self, source: Source, data: bytes) -> None:
        records = self._decoded(data, source)
        self._loaded[source] = [Loaded(own, source, place) for place, own in enumerate(records)]

    def _read(self, sources: list[Source], with_text: bool) -> Iterator[tuple[Source, Encoded]]:
        done, total = 0, sum(source.group.size() for source in sources)
        for source, result in read_all(sources, partial(encoded, with_text=with_text), self.jobs):
            if with_text:
                self._has_text.add(source)
            done += source.group.size()
            self.progress(done, total)
            yield source, result

    def _key(self, source: Source) -> bytes | None:
        group = source.group
        if any(log.file.is_piped for log in group.logs()):
            return None
        logs = [
            (log.file.absolute, log.format.name, log.head, log.is_daily) for log in group.logs()
        ]
        sizes = [len(family.logs()) for family in group.families]
        wants_telemetry = any(log.asked_for for log in group.telemetry)
        return self.store.key((logs, sizes, wants_telemetry, source.copies), group.files())

    def _decoded(self, data: bytes, source: Source) -> list[Record]:
        """Adds what a stored record cannot hold, since it depends on the command or the disk.

        A record names its log by an absolute path, and a report names it as the user did.
        """
        labels = {log.file.absolute: log.file.label for log in source.group.logs()}
        records: list[Record] = msgpack.decode(data)
        for identity in (thread["session"] for record in records for thread in threads(record)):
            identity["path"] = labels[identity["path"]]
            identity["project"] = identity["project"] and self._repository_of(identity["project"])
        return records
