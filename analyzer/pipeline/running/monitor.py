"""One look at the running agents, which can be repeated several times a second."""

import os
import time
from collections.abc import Sequence
from functools import cache
from glob import escape
from pathlib import Path

from msgspec import msgpack

from turnclock.analyzer.metrics.state import activity_of
from turnclock.analyzer.model.running import InHand, Published, RunningAgent, Usual
from turnclock.analyzer.pipeline.discover import FoundLog
from turnclock.analyzer.pipeline.price_list import Prices
from turnclock.analyzer.pipeline.running.instances import Instance, Instances
from turnclock.analyzer.pipeline.running.owners import assign
from turnclock.analyzer.pipeline.running.recent import RecentLogs, files_below
from turnclock.analyzer.pipeline.running.session import ENDED_SHOWN_MS, LiveSession, Sighting
from turnclock.analyzer.pipeline.running.watch import Watch
from turnclock.analyzer.pipeline.store import Store
from turnclock.analyzer.readers import usual_folders
from turnclock.analyzer.readers.identify import is_named_like_a_log
from turnclock.analyzer.sources.processes import Processes
from turnclock.analyzer.sources.walk import FoundFile, label_of
from turnclock.analyzer.sources.worktrees import repository_of

# Searching the folders takes at most this share of the time, however long the history is.
_SEARCH_SHARE = 0.006
_PAUSE_MS = (1000, 30_000)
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
        self.size = 0
        """The bytes of all the files that the last search came across."""
        self._prices, self._store, self._processes = prices, store, processes
        self._instances, self._logs = Instances(processes, self.paths), RecentLogs()
        self._followed: dict[_Key, LiveSession] = {}
        self._holders: dict[Path, Instance] = {}
        self._searched_for: object = None
        self._next_search = 0
        self._repository_of = cache(repository_of)
        stored = store.get(store.key("sightings"))
        self._sightings = msgpack.decode(stored, type=dict[_Key, Sighting]) if stored else {}

    def look(self, usual: Usual, now: int) -> list[RunningAgent]:
        """Those that need a person come first, then the slow ones, and the ended ones last."""
        # The processes come first. A command that ends meanwhile then has its result in the log.
        self._processes.update(now)
        instances = self._instances.find()
        published = list(self._instances.published(instances))
        has_searched = self._search_if_due(instances, published, now)
        for followed in self._followed.values():
            followed.update(now)
        sessions = [followed for followed in self._followed.values() if followed.has_session]
        holders = {path: own for path, own in self._holders.items() if own in instances}
        idle = assign(sessions, instances, published, holders, now)
        shown = [s for s in sessions if s.is_shown(now) and self._is_asked_for(s)]
        for session in shown if has_searched else ():
            session.set_subagents(self._logs.family_of(session.log).logs()[1:])
        rows = [self._row(session, usual, now) for session in shown]
        if not (self.paths or self._ids):
            logged = [session.published for session in sessions]
            rows += [_without_log(own, said, now) for said, own in published if said not in logged]
            rows += [_without_log(own, None, now) for own in idle if own.process.has_terminal()]
        return sorted(rows, key=_order)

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
        return self._sightings | {k: f.sighting for k, f in self._followed.items() if f.sighting}

    def _search_if_due(self, instances: list[Instance], published: _Said, now: int) -> bool:
        """An agent that is new, or that has begun its first turn, brings the search forward."""
        logged = {key[1] for key in self._followed}
        wanted = (
            {own.process.identity for own in instances},
            {(s.session_id, s.session_id in logged or s.status) for s, _ in published},
        )
        if now < self._next_search and wanted == self._searched_for:
            return False
        began = time.process_time()
        self._search(instances, published, now)
        pause_ms = (time.process_time() - began) * 1000 / _SEARCH_SHARE
        self._next_search = now + min(max(_PAUSE_MS[0], round(pause_ms)), _PAUSE_MS[1])
        self._searched_for = wanted
        return True

    def _search(self, instances: list[Instance], published: _Said, now: int) -> None:
        self._sightings = self._all_sightings()
        for instance in instances:  # Copilot CLI starts in another folder, and then moves.
            instance.cwd = instance.process.cwd()
        self._holders = {
            path: own
            for own in instances
            for path in own.process.open_files()
            if is_named_like_a_log(path) and (own.is_live_run or _lies_in(path, own.folders()))
        }
        # Only a process that does not name its session can own a log that has long been silent.
        named = {own.process.pid for own in (*self._holders.values(), *(p[1] for p in published))}
        starts = [i.process.started_at for i in instances if i.process.pid not in named]
        lately = (key[0] for key, seen in self._sightings.items() if now - seen.at < ENDED_SHOWN_MS)
        owned = {*self._holders, *map(Path, lately)}
        files = self._files(instances, owned)
        self.size = sum(file.size for file in files)
        logs = self._logs.sessions(
            files,
            min([now - ENDED_SHOWN_MS, *starts]),
            owned,
            [said.session_id for said, _ in published],
        )
        known, self._followed = self._followed, {}
        for log in logs:
            key = os.path.realpath(log.file.path), log.head.id
            followed = known.get(key) or LiveSession(log, self._watch_of, self._sightings.get(key))
            self._followed[key] = followed

    def _files(self, instances: list[Instance], owned: set[Path]) -> list[FoundFile]:
        if not self.paths:
            own = (folder for instance in instances for folder in instance.folders())
            return list(files_below([*usual_folders(Path.home(), os.environ), *own, *owned]))
        # The process that wrote a named log may since have gone on to another one beside it.
        logs = (path for path in self.paths if instances and path.is_file())
        beside = [other for path in logs for other in path.parent.glob(f"*{escape(path.suffix)}")]
        return list(files_below(beside, named=self.paths))

    def _is_asked_for(self, session: LiveSession) -> bool:
        is_below = session.log.file.named or _lies_in(session.log.file.path, self.paths)
        whole = session.glance.id or ""
        has_id = whole.startswith(self._ids) or whole.endswith(self._ids)
        return (is_below or not self.paths) and (has_id or not self._ids)

    def _watch_of(self, log: FoundLog) -> Watch:
        return Watch(log.file.path, log.format, log.head, self._prices, self._store)

    def _row(self, session: LiveSession, usual: Usual, now: int) -> RunningAgent:
        glance, owner = session.glance, session.owner
        cwd = glance.cwd or (owner.cwd if owner else None)
        step = session.state(self._processes, now)
        return {
            "id": glance.id,
            "format": glance.format,
            "path": label_of(session.log.file.path),
            "pid": owner.process.pid if owner else None,
            "cwd": cwd and label_of(cwd),
            "title": glance.title,
            **activity_of(step, usual, cwd and self._repository_of(cwd), now),
            "contextTokens": glance.context,
            "costUsd": session.cost(),
            "subagents": len(session.subagents_at_work(now)),
        }


def _without_log(instance: Instance, said: Published | None, now: int) -> RunningAgent:
    """Most agents begin their log with the first prompt."""
    step = InHand("unknown", instance.process.started_at)
    if said and said.status not in (None, "busy"):
        step = InHand("user", said.since)
    return {
        "id": said.session_id if said else None,
        "format": instance.agent.name,
        "path": None,
        "pid": instance.process.pid,
        "cwd": instance.cwd and label_of(instance.cwd),
        "title": None,
        **activity_of(step, {}, None, now),
        "contextTokens": None,
        "costUsd": None,
        "subagents": 0,
    }


def _lies_in(path: Path, folders: Sequence[Path]) -> bool:
    return any(path.is_relative_to(os.path.realpath(folder)) for folder in folders)


def _order(row: RunningAgent) -> tuple[object, ...]:
    """Rows of equal rank keep their places from one look to the next."""
    state, is_asking = row["state"], row["state"] == "user" and row["doing"] is not None
    ranks = (state == "approval" or is_asking, state == "user", row["slow"], state != "ended")
    return [not rank for rank in ranks], row["cwd"] or "", row["path"] or "", row["pid"] or 0
