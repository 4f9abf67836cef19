"""Codex's saved logs: where threads begin, and which records are copies from a parent."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import msgspec

from turnclock.analyzer.model.clock import epoch_ms
from turnclock.analyzer.model.session import Session
from turnclock.analyzer.readers.agent import Head
from turnclock.analyzer.readers.chain import Chain
from turnclock.analyzer.readers.codex.records import Line, Payload
from turnclock.analyzer.readers.codex.thread import CodexThread
from turnclock.analyzer.readers.thread import missing_start, unknown_usage
from turnclock.analyzer.sources.records import BadRecord
from turnclock.analyzer.sources.untyped import text_field

ENVELOPES = (
    "session_meta",
    "turn_context",
    "response_item",
    "event_msg",
    "token_usage_record",
    "compacted",
)
_EVENTS = (
    "token_count",
    "user_message",
    "item_completed",
    "exec_command_end",
    "task_started",
    "task_complete",
    "turn_aborted",
)
# Copies are written in one burst as the fork is made. Old forks mark their end in no other way, so
# a record that comes this much later is the fork's own. Writing the burst takes milliseconds.
_LONGEST_COPY_MS = 2000


class RolloutReader:
    decode = msgspec.json.Decoder(Line).decode

    def __init__(self, path: Path, head: Head, whole_text: bool) -> None:
        self.whole_text = whole_text
        self.threads: list[CodexThread] = []
        self.chains: dict[CodexThread, Chain] = defaultdict(Chain)
        self.meta = Payload()
        self.began_at: int | None = None
        self.lost_header = self.may_replay = False

    def knows(self, record: dict[str, Any]) -> bool:
        kind = text_field(record, "type") or ""
        if kind == "event_msg":
            return text_field(record, "payload", "type") in (*_EVENTS, None)
        if kind == "response_item":
            kind = text_field(record, "payload", "type") or ""
        return kind in (*ENVELOPES, "message", "reasoning", "") or "_call" in kind

    def feed(self, record: Line, line: int) -> None:
        kind, payload, at = record.type, record.payload, epoch_ms(record.timestamp)
        if record.ordinal is not None and self.threads and kind != "session_meta":
            self.chains[self.threads[-1]].count(record.ordinal, line, at)
        if kind not in ENVELOPES:
            self._bare(record, line, at)
            return
        if payload is None:
            raise BadRecord(f"{kind} record without a payload")
        if kind == "session_meta":
            self._meta(payload, at)
            if record.ordinal is not None:
                self.chains[self.threads[-1]].count(record.ordinal, line, at)
            return
        thread = self.threads[-1] if self.threads else self._begin(Payload(), None, False)
        if self.may_replay and payload.type == "task_started":
            # A fork may replay its parent without that log's header. Ids are ordered by time.
            thread.copying |= (payload.turn_id or "~") < (self.meta.id or "")
            self.may_replay = False
        if thread.copying and self._copy_is_over(record, payload, at):
            thread.flush()
            thread.copying = False
        if thread.copying:
            at = None  # Copies are stamped with the time of the fork.
        if kind == "response_item":
            thread.response_item(payload, line, at)
        elif kind == "event_msg":
            thread.event(payload, line, at)
        elif kind == "turn_context":
            thread.context(payload)
        elif kind == "token_usage_record":
            thread.usage_record(payload, line, at)
        else:
            thread.compacted(line, at)
        thread.touch(at)

    def sessions(self) -> list[Session]:
        sessions = [thread.finish() for thread in self.threads]
        for thread, session in zip(self.threads, sessions, strict=True):
            session.gaps = self.chains[thread].gaps()
        if self.lost_header:
            sessions[0].damage.append(missing_start("it has no session header"))
        return sessions

    def _begin(self, meta: Payload, at: int | None, legacy: bool) -> CodexThread:
        thread = CodexThread(self.whole_text, meta, legacy)
        self.lost_header |= meta.id is None
        thread.touch(at)
        self.threads.append(thread)
        self.meta, self.began_at = meta, at
        return thread

    def _meta(self, meta: Payload, at: int | None) -> None:
        """A fork's header is followed by its parent's. Any other new id starts a thread."""
        thread = self.threads[-1] if self.threads else None
        if thread and thread.session.id is None:  # Records came before the header.
            thread.identify(meta)
            self.lost_header = bool(thread.session.requests)
            self.meta, self.began_at = meta, at
        elif thread and (thread.copying or meta.id == self.meta.forked_from_id):
            thread.copying = thread.copying or not thread.session.prompts
        elif thread is None or meta.id != thread.session.id:
            self._begin(meta, at, False).copying = bool(meta.subagent_history_start_ordinal)
            self.may_replay = meta.forked_from_id is not None

    def _copy_is_over(self, record: Line, payload: Payload, at: int | None) -> bool:
        first_own = self.meta.subagent_history_start_ordinal
        if first_own is not None and record.ordinal is not None:
            return record.ordinal >= first_own
        # Thread and turn ids are time-ordered UUIDs.
        if payload.type == "task_started" and (payload.turn_id or "") > (self.meta.id or ""):
            return True
        return (
            at is not None and self.began_at is not None and at - self.began_at > _LONGEST_COPY_MS
        )

    def _bare(self, record: Line, line: int, at: int | None) -> None:
        """The first format: a header, then response items with no envelope and no times."""
        if record.payload is not None:
            if self.threads and (record.payload.usage or record.payload.info):
                self.threads[-1].session.damage.append(unknown_usage(record.type, line))
            return
        if not self.threads and (record.record_type or (record.id and at and not record.type)):
            self._begin(record, at, True)
        elif self.threads and self.threads[-1].legacy:
            if record.record_type == "state":
                self.threads[-1].flush()
            else:
                self.threads[-1].response_item(record, line, None)
