"""Claude Code's saved logs, 1.0 to 2.1."""

from pathlib import Path
from typing import Any

import msgspec

from turnclock.analyzer.model.clock import epoch_ms
from turnclock.analyzer.model.session import BlindSpot, Session
from turnclock.analyzer.readers.agent import Head
from turnclock.analyzer.readers.chain import Chain
from turnclock.analyzer.readers.claude.activity import LogThread
from turnclock.analyzer.readers.claude.hooks import STOP
from turnclock.analyzer.readers.claude.model_calls import add_compaction_usage
from turnclock.analyzer.readers.claude.records import Entry
from turnclock.analyzer.readers.fields import millis
from turnclock.analyzer.readers.thread import (
    TITLE_REQUEST,
    hidden_retries,
    missing_start,
    unknown_usage,
)
from turnclock.analyzer.sources.records import BadRecord
from turnclock.analyzer.sources.untyped import loose_json, text_field

NAME = "claude-code"
_KINDS = ("user", "assistant", "system", "api-request", "call-started", "cost-state", None)
_RETRIES = hidden_retries("this Claude Code version logs only some retried requests")


class LogReader:
    decode = msgspec.json.Decoder(Entry).decode

    def __init__(self, path: Path, head: Head, whole_text: bool) -> None:
        self.path, self.head = path, head
        self.chain = Chain()
        self.seen = self.chain.ids
        self.earlier: list[Session] = []
        self.first_line = 1
        """Where the current session begins, in a file that joins several logs."""
        self._begin(whole_text)

    def _begin(self, whole_text: bool) -> None:
        self.main = LogThread(NAME, whole_text)
        self.sidechains: list[LogThread] = []
        self.chain_of: dict[str | None, LogThread] = {}
        self.first_parent: tuple[str | None, int] | None = None
        """The parent that the main thread's first message names, and that message's line."""
        self.cost_state: tuple[int, Entry] | None = None
        self.custom_title: str | None = None
        self.summaries: dict[str | None, str | None] = {}
        """Older versions file a title under the id of a message, which may be another log's."""

    def knows(self, record: dict[str, Any]) -> bool:
        return text_field(record, "type") in _KINDS

    def feed(self, entry: Entry, line: int) -> None:
        kind, message = entry.type, entry.message
        if message is None:
            if kind == "assistant" or kind == "user":
                raise BadRecord(f"{kind} record without a message")
            if entry.subtype == "init":
                raise BadRecord("a stream starts here; give it a file of its own")
        if entry.uuid:
            if entry.uuid in self.seen:  # 2.1.7 writes some records twice.
                return
            if entry.parentUuid is None and self._opens_another(entry):
                self.earlier.append(self._session())
                self._begin(self.main.whole_text)
                self.first_line = line
        at = epoch_ms(entry.timestamp)
        is_aside = entry.isSidechain and self.head.parent_id is None
        thread = self._sidechain(entry) if is_aside else self.main
        if entry.uuid:
            self._follow_chain(thread, entry, line, at)
        if message and kind == "assistant":
            thread.assistant_logged(entry, message, line, at)
        elif message and kind == "user":
            thread.user_logged(entry, message, line, at)
            session = thread.session
            if entry.sessionId != session.id or entry.version != session.agent_version:
                self._identify(session, entry)
            thread.touch(at)
        elif kind == "progress":
            if entry.data and at is not None:
                thread.progressed(entry, entry.data, line, at)
        else:
            self._other(thread, entry, line, at)

    def _follow_chain(self, thread: LogThread, entry: Entry, line: int, at: int | None) -> None:
        """A record names the one before it, which shows when a record is missing."""
        parent, before = entry.parentUuid or entry.logicalParentUuid, self.chain.last_at
        if self.first_parent is None and thread is self.main:
            self.first_parent, parent = (parent, line), None  # That is a missing start, not a gap.
        if self.chain.link(entry.uuid, parent, line, at) and before and at:
            thread.lost_record(at)
            thread.session.lost.append((before, at))

    def sessions(self) -> list[Session]:
        return [*map(Session.copy, self.earlier), self._session()]

    def _opens_another(self, root: Entry) -> bool:
        """Whether a record without a parent starts another log that was appended to this one.

        A resumed log changes its id too, but its chain of parents goes on.
        """
        session = self.main.session
        continues = root.isSidechain or root.isCompactSummary or root.type == "system"
        return bool(session.requests) and not continues and root.sessionId not in (None, session.id)

    def _session(self) -> Session:
        session = self._finish(self.main)
        session.subagents = [self._finish(t) for t in self.sidechains if t.session.requests]
        session.may_hold_subagents = (session.agent_version or "").startswith(("0.", "1."))
        for number, subagent in enumerate(session.subagents, 1):
            subagent.id = f"sidechain-{number}"
        if self.head.parent_id or not session.id:
            session.id = self.head.id
        if session.compactions and self.head.parent_id is None:
            add_compaction_usage(session, self.path)
        session.family_cost = self._logged_cost(session)
        own = (text for leaf, text in reversed(self.summaries.items()) if leaf in self.seen)
        session.title = self.custom_title or session.title or next(own, None)
        if self.main.session.title:
            session.blind_spots.append(TITLE_REQUEST)
        parent, line = self.first_parent or (None, 1)
        session.gaps = [gap for gap in self.chain.gaps() if gap.line >= self.first_line]
        if parent and parent not in self.seen:
            if self.head.parent_id is None:
                sign = "its first message answers one that is not there"
                session.damage.append(missing_start(sign, line))
            elif not any(prompt.chars for prompt in session.prompts[:1]):
                # A subagent that inherits its parent's history names a message in the parent's log.
                session.damage.append(missing_start("the subagent's task is not there", line))
        return session

    def _sidechain(self, entry: Entry) -> LogThread:
        """1.0 interleaves subagents with the main thread. Each chain of parents is one."""
        thread = self.chain_of.get(entry.agentId or entry.parentUuid)
        if thread is None:
            thread = LogThread(NAME, self.main.whole_text)
            self.sidechains.append(thread)
        if link := entry.agentId or entry.uuid:
            self.chain_of[link] = thread
        return thread

    def _identify(self, session: Session, entry: Entry) -> None:
        if entry.sessionId:
            # A fork made by 2.0.76 leaves its parent's id on the first record.
            session.forked |= session.id not in (None, entry.sessionId)
            session.id = entry.sessionId
        session.agent_version = entry.version or session.agent_version
        session.cwd = session.cwd or entry.cwd
        if entry.synthetic:
            session.origin = "synthetic"

    def _other(self, thread: LogThread, entry: Entry, line: int, at: int | None) -> None:
        kind = entry.type
        if kind == "attachment":
            thread.attached(entry.attachment, line, at)
        elif kind == "permission-mode":
            thread.calls.set_mode(entry)
        elif entry.operation == "enqueue":
            thread.notified(text_field(loose_json(bytes(entry.content))) or "", at)
        elif kind == "api-request":
            if is_conversation(entry.querySource):
                thread.request_sent(line, at)
                thread.session.next_model = entry.params.model if entry.params else None
        elif kind == "call-started":
            thread.calls.start(entry.toolUseId, at)
        elif kind == "cost-state":
            thread.turn_over(None)
            self.cost_state = (line, entry)
        elif kind == "custom-title":
            self.custom_title = entry.customTitle
        elif kind == "ai-title":
            thread.session.title = entry.aiTitle
        elif kind == "summary":
            self.summaries[entry.leafUuid] = text_field(loose_json(bytes(entry.summary)))
        elif kind == "system":
            if entry.subtype == "api_error":
                thread.retry(_error_text(bytes(entry.error)), line, at, entry.retryInMs)
            elif entry.subtype == "compact_boundary":
                thread.compaction(entry.compactMetadata, line, at)
            elif entry.subtype == "turn_duration":
                thread.clock_stopped(millis(entry.durationMs), at)
            elif entry.subtype == "stop_hook_summary":
                thread.stop_hooks_ended(entry.hookInfos, line, at)
            elif entry.subtype == "local_command":
                thread.local_command(line, at)
        elif (entry.usage and kind != "result") or (entry.message and entry.message.usage):
            thread.session.damage.append(unknown_usage(kind, line))

    def _finish(self, thread: LogThread) -> Session:
        session = thread.finish()
        stopping = thread.hooks.of(STOP, (thread.prompt, thread.last))
        session.under_way = stopping if stopping and stopping.end is None else None
        if not thread.marked and session.requests:
            # Only a Stop hook or the turn's clock shows that a reply without a stop reason is over.
            if thread.last in thread.unconfirmed and not (stopping or thread.is_clock_stopped):
                session.reply_goes_on = any(hook.event == STOP for hook in session.hooks) or None
            session.blind_spots.append(_RETRIES)
            # These versions do not ask again after an empty reply, so its turn looks unanswered.
            last = {request.prompt: request for request in session.requests}
            turns = [p for p in session.prompts if not p.ending and (p in last or not p.command)]
            if count := sum(p not in last or last[p].stop in ("toolUse", None) for p in turns):
                message = "this Claude Code version does not log a reply that has no content"
                figures = ("requests", "emptyStops")
                spot = BlindSpot("hidden-empty-replies", figures, message, count)
                session.blind_spots.append(spot)
        return session

    def _logged_cost(self, session: Session) -> float | None:
        """The last `cost-state`, if it covers all of the log. It starts anew after a kill."""
        if self.cost_state is None:
            return None
        line, state = self.cost_state
        counted = sum(usage.outputTokens for usage in (state.modelUsage or {}).values())
        finished = (r.usage for r in session.requests if r.stop not in ("error", "aborted"))
        logged = sum(usage.output or 0 for usage in finished if usage)
        stale = any(request.line > line for request in session.requests[-1:])
        return (
            None if stale or counted < logged or state.hasUnknownModelCost else state.totalCostUSD
        )


def is_conversation(query_source: str | None) -> bool:
    """Whether a request belongs to the conversation, unlike one for a title or a summary."""
    return (query_source or "sdk").startswith(("sdk", "repl_main_thread", "agent"))


def _error_text(raw: bytes) -> str | None:
    error = loose_json(raw)
    if not isinstance(error, dict):
        return text_field(error) or None
    detail = text_field(error, "error", "error", "message") or text_field(error, "cause", "code")
    status = " ".join(str(part) for part in (error.get("status"), detail) if part)
    return text_field(error, "formatted") or text_field(error, "message") or status or None
