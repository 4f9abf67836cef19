"""One look at the running agents, which can be repeated several times a second."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import msgpack

from turnclock.analyzer.model.running import Published, RunningAgent, Usual
from turnclock.analyzer.pipeline.discover import FoundLog
from turnclock.analyzer.pipeline.filters import is_one_of
from turnclock.analyzer.pipeline.price_list import Prices
from turnclock.analyzer.pipeline.running.instances import Instance, Instances
from turnclock.analyzer.pipeline.running.owners import assign
from turnclock.analyzer.pipeline.running.rows import in_order, process_row, session_row
from turnclock.analyzer.pipeline.running.search import Search, Wanted
from turnclock.analyzer.pipeline.running.session import ENDED_SHOWN_MS, LiveSession, Sighting
from turnclock.analyzer.pipeline.running.watch import Watch
from turnclock.analyzer.pipeline.store import Store
from turnclock.analyzer.sources.processes import Processes

_REMEMBERED_MS = 7 * 86_400_000
_Key = tuple[str, str | None]
_Said = Sequence[tuple[Published, Instance]]


class Monitor:
    def __init__(
        self,
        paths: Sequence[Path],
        prices: Prices | None,
        store: Store,
        processes: Processes,
        ids: tuple[str, ...] = (),
    ) -> None:
        """Without paths, it looks in the usual folders, and where each process keeps its logs."""
        self.paths = [path.resolve() for path in paths]
        self._ids = ids
        self._prices, self._store, self._processes = prices, store, processes
        self._instances, self._search = Instances(processes, self.paths), Search(self.paths)
        self._sessions: dict[_Key, LiveSession] = {}
        self._without_log: list[tuple[Instance, Published | None]] = []
        stored = store.get(store.key("sightings"))
        self._sightings = msgpack.decode(stored, type=dict[_Key, Sighting]) if stored else {}

    def look(self, usual: Usual, now: int) -> list[RunningAgent]:
        """Those that need a person come first, then the slow ones, and the ended ones last."""
        # The processes come first. A command that ends meanwhile then has its result in the log.
        self._processes.update(now)
        instances = self._instances.find()
        published = list(self._instances.published(instances))
        named = {own.process.pid for _, own in published}
        unnamed = [own for own in instances if own.process.pid not in named]
        holders = self._search.holders(unnamed, now)
        self._sightings = self._all_sightings()
        wanted = self._wanted(unnamed, published, holders, now)
        sessions = self._updated(self._search.sessions(instances, wanted, now), now)
        idle = assign(sessions, instances, published, holders, now)
        shown = [s for s in sessions if s.is_shown(now) and self._is_asked_for(s)]
        for session in shown:
            is_waiting = session.glance.step.state == "subagents"
            session.set_subagents(self._search.subagents(session.log, is_waiting, now))
        logged = [session.published for session in sessions]
        self._without_log = [(own, said) for said, own in published if said not in logged]
        self._without_log += [(own, None) for own in idle if own.process.has_terminal()]
        rows = [session_row(session, self._processes, usual, now) for session in shown]
        if not (self.paths or self._ids):
            rows += [process_row(own, said, now) for own, said in self._without_log]
        return in_order(rows)

    def history_size(self) -> int:
        return self._search.size()

    def sees_any_agent(self, now: int) -> bool:
        self._processes.update(now)
        instances = self._instances.find()
        return bool(instances) or any(self._instances.published(instances))

    def close(self) -> None:
        """Stores which process each session had, so that a later command knows when it is gone."""
        sightings = self._all_sightings()
        oldest = max((seen.at for seen in sightings.values()), default=0) - _REMEMBERED_MS
        if kept := {key: seen for key, seen in sightings.items() if seen.at > oldest}:
            self._store.put(self._store.key("sightings"), msgpack.encode(kept))

    def _all_sightings(self) -> dict[_Key, Sighting]:
        return self._sightings | {k: f.sighting for k, f in self._sessions.items() if f.sighting}

    def _wanted(
        self, unnamed: list[Instance], published: _Said, holders: dict[Path, Instance], now: int
    ) -> Wanted:
        others = (own for own in unnamed if own not in holders.values())
        seen = self._sightings.items()
        lately = {(Path(path), own) for (path, own), last in seen if now - last.at < ENDED_SHOWN_MS}
        # An agent that says it is idle writes no log.
        busy = [own for own, said in self._without_log if not (said and said.status == "idle")]
        return Wanted(
            now - ENDED_SHOWN_MS,
            [own for own in others if not own.is_server],
            {said.session_id for said, _ in published},
            lately | {(path, None) for path in holders},
            [folder for own in busy for folder in own.folders],
        )

    def _updated(self, logs: list[FoundLog], now: int) -> list[LiveSession]:
        known, self._sessions = self._sessions, {}
        for log in logs:
            if (key := (str(log.file.path), log.head.id)) not in self._sessions:
                session = known.get(key) or LiveSession(
                    log, self._watch_of, self._sightings.get(key)
                )
                session.update(now)
                self._sessions[key] = session
        return [session for session in self._sessions.values() if session.has_session]

    def _is_asked_for(self, session: LiveSession) -> bool:
        is_below = any(map(session.log.file.path.is_relative_to, self.paths))
        has_id = is_one_of(session.glance.id or "", self._ids)
        return (is_below or not self.paths) and (has_id or not self._ids)

    def _watch_of(self, log: FoundLog) -> Watch:
        return Watch(log.file.path, log.format, log.head, self._prices, self._store)
