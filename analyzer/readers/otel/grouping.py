"""Which spans make a session, and which of them belong to its subagents."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import msgspec

from turnclock.analyzer.model.errors import NotASession
from turnclock.analyzer.model.session import Session
from turnclock.analyzer.readers.agent import Head, Keep
from turnclock.analyzer.readers.otel.records import Batch, GenAiSpan, read_span, unpack
from turnclock.analyzer.readers.otel.thread import SpanThread

_DEEPEST_SUBAGENT = 20


class SpanReader:
    decode = msgspec.json.Decoder(Batch).decode

    def __init__(self, path: Path, head: Head, keep: Keep) -> None:
        self.keep = keep
        self.traces: dict[str, dict[str, GenAiSpan]] = defaultdict(dict)

    def knows(self, record: dict[str, Any]) -> bool:
        return "resourceSpans" in record

    def feed(self, batch: Batch, line: int) -> None:
        spans = []
        for group in batch.resourceSpans:
            resource = unpack(group.resource.attributes) if group.resource else {}
            spans += [read_span(raw, resource, line) for s in group.scopeSpans for raw in s.spans]
        for span in spans:
            trace = self.traces[span.trace]
            trace[span.id or f"#{len(trace)}"] = span  # An exporter's retry repeats spans.

    def sessions(self) -> list[Session]:
        groups: dict[str, list[GenAiSpan]] = defaultdict(list)
        for trace in self.traces.values():
            if any(span.role != "other" for span in trace.values()):
                for root in _roots(trace):
                    groups[_conversation(root, trace)].append(root)
        if not groups:
            raise NotASession("holds OpenTelemetry spans, but none with gen_ai.operation.name")
        return [self._session(name, roots, 0) for name, roots in groups.items()]

    def _session(self, name: str, roots: list[GenAiSpan], depth: int) -> Session:
        """Walks down from the roots. An agent or a request under a tool or agent is a subagent."""
        own: list[GenAiSpan] = []
        launched: dict[GenAiSpan, list[GenAiSpan]] = defaultdict(list)
        stack: list[tuple[GenAiSpan, GenAiSpan | None]] = [(root, None) for root in roots]
        while stack:
            span, owner = stack.pop()
            if owner and depth < _DEEPEST_SUBAGENT and _starts_subagent(span, owner):
                launched[owner if owner.role == "call" else span].append(span)
                continue
            # A framework and its SDK may both trace one request. Only the inner span counts.
            if span.role != "request" or not any(c.role == "request" for c in span.children):
                own.append(span)
            encloses = span.role in ("call", "agent") or span.text("turnclock.span") == "session"
            stack += [(child, span if encloses else owner) for child in span.children]
        session = SpanThread(self.keep, name).build(own, set(launched))
        session.subagents = [
            self._session(tops[0].text("gen_ai.conversation.id") or by.id, tops, depth + 1)
            for by, tops in sorted(launched.items(), key=lambda item: item[0].position)
        ]
        return session


def _starts_subagent(span: GenAiSpan, owner: GenAiSpan) -> bool:
    if span.text("turnclock.span") == "session":
        return True
    if owner.role == "call":
        return span.role in ("agent", "request")
    return span.role == "agent" and owner.role == "agent"


def _roots(trace: dict[str, GenAiSpan]) -> list[GenAiSpan]:
    """Links the trace into trees. Spans whose parents form a cycle become roots."""
    roots: list[GenAiSpan] = []
    for span in trace.values():
        span.children = []
    for span in trace.values():
        parent = trace.get(span.parent_id or "")
        (parent.children if parent else roots).append(span)
    reached = list(roots)
    for span in reached:
        reached += span.children
    stranded = set(trace.values()).difference(reached)
    for span in stranded:
        span.children = []
    return roots + [span for span in trace.values() if span in stranded]


def _conversation(root: GenAiSpan, trace: dict[str, GenAiSpan]) -> str:
    """The session's id: the conversation's, or else the trace's.

    A bare SDK makes a trace of each request, so those are gathered under their service's name.
    """
    level = [root]
    for span in level:
        if named := span.text("gen_ai.conversation.id", "session.id"):
            return named
        level += span.children
    if len(trace) > 1 or root.parent_id or root.role == "agent":
        return root.trace
    return str(root.resource.get("service.instance.id") or root.resource.get("service.name"))
