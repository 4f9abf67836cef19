"""A session that a live view follows, with its subagents and the process that it belongs to."""

from collections.abc import Callable
from pathlib import Path

from msgspec import Struct

from turnclock.analyzer.metrics.state import Signs, needs_children, state_of
from turnclock.analyzer.metrics.sums import added, cost_of
from turnclock.analyzer.model.running import Glance, InHand, Published
from turnclock.analyzer.pipeline.discover import FoundLog
from turnclock.analyzer.pipeline.running.instances import Instance
from turnclock.analyzer.pipeline.running.watch import Watch
from turnclock.analyzer.sources.processes import Process, Processes

ENDED_SHOWN_MS = 300_000
# The log and the process table stamp the start of a process in either order.
_CHILD_SLACK_MS = 300
# A new agent may write its first records before its process has been noticed.
_JUST_WRITTEN_MS = 3000
# With no process to see, as for an agent in a container, a silent log is trusted for this long.
_TRUSTED_SILENCE_MS = 60_000
# After this long without a record, a subagent or an unseen agent is taken to be gone.
_ABANDONED_MS = 1_800_000


class Sighting(Struct, frozen=True):
    """The process that a session was last seen with, and when."""

    identity: tuple[int, int]
    at: int
    was_served: bool = False
    """A server wrote the log, and the process is the terminal of the session."""


class LiveSession:
    def __init__(
        self, log: FoundLog, watch_of: Callable[[FoundLog], Watch], sighting: Sighting | None
    ) -> None:
        self.log, self.sighting = log, sighting
        self.path = Path(log.file.path).resolve()
        self.owner: Instance | None = None
        """The process that writes its log and runs its commands."""
        self.pid: int | None = None
        self.published: Published | None = None
        self._watch_of, self._watch = watch_of, watch_of(log)
        self._subagents: dict[object, Watch] = {}
        self._subagent_logs: list[FoundLog] = []
        self._child_seen_at: dict[str | None, int] = {}
        self._last_at: int | None = None
        """The time of the log's last record, as of the last look by this command."""
        self._grows_unowned = False

    @property
    def has_session(self) -> bool:
        return self._watch.glance is not None

    @property
    def glance(self) -> Glance:
        assert self._watch.glance is not None
        return self._watch.glance

    @property
    def began_at(self) -> int:
        return self.log.head.began_at or self.glance.first_at or 0

    @property
    def last_at(self) -> int:
        return self.glance.last_at or 0

    def belongs_to(self, owner: Instance | None, terminal: Instance | None, now: int) -> None:
        """The two differ only where a server works for several terminals."""
        self.owner, self.pid = owner, (terminal or owner).process.pid if owner else None
        if owner:
            # A killed terminal stays the one that the session was seen with.
            known = self.sighting if self.sighting and terminal is None else None
            identity = known.identity if known else (terminal or owner).process.identity
            self.sighting = Sighting(identity, now, owner.is_server)

    def update(self, now: int) -> None:
        self._watch.update()
        before, self._last_at = self._last_at, self.glance.last_at if self.has_session else None
        if self.owner:
            self._grows_unowned = False
        elif before is not None and before != self._last_at:
            # A log that grows long after its process was last seen has a writer that we cannot see.
            seen_at = self.sighting.at if self.sighting else 0
            self._grows_unowned = now - seen_at > _JUST_WRITTEN_MS
        for watch in self._subagents.values():
            if watch.glance and self._is_at_work(watch.glance, now):
                watch.update()

    def set_subagents(self, logs: list[FoundLog]) -> None:
        if logs is self._subagent_logs:
            return
        self._subagent_logs = logs
        known, by_key = self._subagents, {(log.file.path, log.head.id): log for log in logs}
        self._subagents = {k: known.get(k) or self._watch_of(log) for k, log in by_key.items()}
        for watch in self._subagents.values():
            watch.update()

    def is_shown(self, now: int) -> bool:
        is_alive = self.owner is not None or self._is_written_unseen(now)
        return is_alive or self.log.file.named or now - self._last_sign() < ENDED_SHOWN_MS

    def cost(self) -> float | None:
        sums = self.glance.sums
        for watch in self._subagents.values():
            sums = added(sums, watch.glance.sums) if watch.glance else sums
        return cost_of(sums)

    def subagents_at_work(self, now: int) -> list[Glance]:
        glances = (watch.glance for watch in self._subagents.values() if watch.glance)
        return [glance for glance in glances if self._is_at_work(glance, now)]

    def state(self, processes: Processes, now: int) -> InHand:
        step = self.glance.step
        if self.owner and self.owner.process.is_suspended():  # Someone pressed Ctrl-Z.
            return InHand("user", None)
        if self.owner:
            began = self.owner.process.started_at
            if (step.since or began) < began - _CHILD_SLACK_MS and not self.published:
                return InHand("user", began)  # The session was resumed, and the step died earlier.
            below = self.subagents_at_work(now)
            # A published status covers the subagents too, so their child processes need no check.
            steps = [g.step if self.published else self._judged(g, processes, now) for g in below]
            return self._judged(self.glance, processes, now, steps)
        if not self._is_written_unseen(now):
            return InHand("ended", self._last_sign() or None)
        is_trusted = not step.ambiguity and now - self._last_sign() < _TRUSTED_SILENCE_MS
        return step if is_trusted else step.now("unknown", step.since)

    def _judged(
        self, glance: Glance, processes: Processes, now: int, subagents: list[InHand] | None = None
    ) -> InHand:
        assert self.owner is not None
        owner, step, since = self.owner, glance.step, glance.step.since or 0
        children = []
        if needs_children(step, self.published):
            started = processes.started_by(owner.process, since - _CHILD_SLACK_MS)
            children = [child for child in started if self._may_have_started(child, owner)]
        if children:
            self._child_seen_at[glance.id] = now
        failures = (
            owner.agent.running.unlogged_failures(owner.home, owner.variables, glance.id, since)
            if step.state in ("model", "retrying") and glance.id
            else ()
        )
        child_since = min((child.started_at for child in children), default=None)
        seen_at = self._child_seen_at.get(glance.id)
        signs = Signs(self.published, child_since, seen_at, failures, subagents or ())
        return state_of(step, signs, now)

    def _may_have_started(self, child: Process, owner: Instance) -> bool:
        """One server runs the commands of many sessions, and tells each which it belongs to."""
        variables = child.variables() if owner.is_server else {}
        ids = {variables.get(name) for name in owner.agent.running.session_variables} - {None}
        own = {watch.head.id for watch in (self._watch, *self._subagents.values())}
        return not ids or bool(ids & own)

    def _is_at_work(self, subagent: Glance, now: int) -> bool:
        """A subagent of an earlier process died with it, whatever its log says."""
        began = self.owner.process.started_at if self.owner else now
        is_fresh = (subagent.last_at or 0) >= max(began, now - _ABANDONED_MS)
        return is_fresh and not subagent.step.is_idle

    def _last_sign(self) -> int:
        return max(self.last_at, self.sighting.at if self.sighting else 0)

    def _is_written_unseen(self, now: int) -> bool:
        silence = now - self.last_at
        is_new = self.sighting is None and abs(silence) < _JUST_WRITTEN_MS
        is_going_on = self._grows_unowned and silence < _ABANDONED_MS
        return self.glance.step.state != "user" and (is_new or is_going_on)
