"""Telemetry of any origin: whose each signal is, what it says, and what may be stored of it."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from math import inf
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from turnclock.analyzer.model.session import Damage, Session
from turnclock.analyzer.readers import agents
from turnclock.analyzer.readers.agent import Head, Observed, Telemetry
from turnclock.analyzer.readers.observing import STATUS, failure_facts, time_of
from turnclock.analyzer.readers.otel import dialects
from turnclock.analyzer.readers.otel.grouping import traced_sessions
from turnclock.analyzer.readers.thread import NOT_CLOSED
from turnclock.analyzer.sources.otlp import Body, Signal, signals_of
from turnclock.analyzer.sources.records import BadRecord

_ALWAYS_STORED = (STATUS, "error.type")
_ERROR_TEXTS = ("error", "error.message")
_RESOURCE = ("service.name", "service.version", "session.id")
_STORED_MARKS = ("gen_ai.request.attempt",)


class SignalReader:
    """Collects a file's signals. Sessions are built from those of one file or of several."""

    decode = msgspec.json.Decoder(Body).decode

    def __init__(self, path: Path, head: Head, whole_text: bool) -> None:
        self.whole_text = whole_text
        self.signals: list[Signal] = []
        self._next_number = 1
        self._has_gap = False

    def damage(self) -> list[Damage]:
        """A whole recording has its lines numbered without a gap, up to a closing line."""
        return [NOT_CLOSED] if self._has_gap or self._next_number != 1 else []

    def knows(self, record: dict[str, Any]) -> bool:
        return "resourceSpans" in record or "resourceLogs" in record

    def feed(self, body: Body, line: int) -> None:
        if body.turnclockLost:
            raise BadRecord("it stands for telemetry that the receiver had to refuse")
        self.add(signals_of(body, line))
        if body.turnclockLine is not None:
            follows_unclosed = body.turnclockLine == 1 and self._next_number > 1
            self._has_gap |= follows_unclosed or body.turnclockLine > self._next_number
            self._next_number = 1 if body.turnclockClosed else body.turnclockLine + 1

    def add(self, signals: Iterable[Signal]) -> None:
        self.signals += _useful(signals)

    def sessions(self) -> list[Session]:
        return traced_sessions(_once(self.signals), self.whole_text)


def observe(signals: Iterable[Signal], whole_text: bool) -> tuple[list[Observed], list[Session]]:
    """The threads in the agents' own telemetry, and the sessions in all other traces."""
    by_rules: dict[Telemetry | None, list[Signal]] = defaultdict(list)
    for signal in _once(signals):
        by_rules[_rules_for(signal)].append(signal)
    observed, traces = [], by_rules.pop(None, [])
    for rules, own in by_rules.items():
        # A collector may have kept an agent's spans without its events. Then they are a plain
        # trace.
        is_trace = all(s.is_span and "gen_ai.operation.name" in s.attributes for s in own)
        if is_trace and rules and rules.has_events:
            for span in own:
                span.attributes |= dialects.facts(span)
            traces += own
        elif rules:
            observed += _read(rules, sorted(own, key=lambda signal: signal.start or 0))
    return observed, traced_sessions(traces, whole_text)


def _read(rules: Telemetry, signals: list[Signal]) -> list[Observed]:
    threads = rules.read([signal for signal in signals if signal.name != rules.opening])
    if rules.opening and not any(signal.is_stored for signal in signals):
        openings = [signal for signal in signals if signal.name == rules.opening]
        for thread in (thread for thread in threads if not thread.parent_id):
            own = (s for s in openings if s.text("conversation.id") in (None, thread.session.id))
            opened = min((signal.start or 0 for signal in own), default=inf)
            if any(time_of(request) < opened for request in thread.session.requests[:1]):
                thread.has_start = False
                thread.note_gap()
    return threads


def names_in(signals: Collection[Signal]) -> set[str]:
    """The ids of the sessions and the traces that the signals are about."""
    return session_ids_in(signals) | {signal.trace for signal in signals if signal.trace}


def session_ids_in(signals: Iterable[Signal]) -> set[str]:
    keys = ("session.id", "conversation.id", "gen_ai.conversation.id")
    return {name for s in signals for name in map(s.text, keys) if name}


def storable(signals: Iterable[Signal], keep_text: bool) -> list[Signal]:
    """The signals that are of use, with only wanted attributes.

    Identities are never among those.
    """
    stored, resources = [], dict[int, dict[str, Any]]()
    for signal in _useful(signals):
        rules = _rules_for(signal)
        wanted = {*_ALWAYS_STORED, *(rules.attributes if rules else dialects.ATTRIBUTES)}
        prefixes: tuple[str, ...] = ("turnclock.",)
        if keep_text:
            wanted |= {*_ERROR_TEXTS, *(rules.text_attributes if rules else ())}
            prefixes += () if rules else dialects.TEXT_PREFIXES
        resource = {key: signal.resource.get(key) for key in _RESOURCE}
        copy = replace(signal, resource=resources.setdefault(id(signal.resource), resource))
        copy.attributes = {
            k: v for k, v in signal.attributes.items() if k in wanted or k.startswith(prefixes)
        }
        copy.marks = [mark for mark in signal.marks if mark[0] in _STORED_MARKS]
        if not keep_text:
            copy.error = signal.error and ""
            # A program may put anything in the name of a span of its own.
            copy.name = signal.name if rules else signal.text(dialects.ROLE) or ""
        stored.append(copy)
    return stored


def _useful(signals: Iterable[Signal]) -> Iterator[Signal]:
    """Drops what no reader uses, and adds to the rest what can be worked out from its text."""
    for signal in signals:
        rules = _rules_for(signal)
        if (rules.is_used(signal) or signal.name == rules.opening) if rules else signal.is_span:
            signal.attributes |= failure_facts(signal)
            signal.attributes |= rules.facts(signal) if rules else dialects.facts(signal)
            yield signal


def _rules_for(signal: Signal) -> Telemetry | None:
    if "turnclock.order" in signal.attributes:  # Our own export names the agent as its service.
        return None
    return next((a.telemetry for a in agents() if a.telemetry and a.telemetry.owns(signal)), None)


def _once(signals: Iterable[Signal]) -> list[Signal]:
    """An exporter that gets no answer sends a body again, and files are copied."""

    def identity(s: Signal) -> object:
        return (s.trace, s.id, s.start) if s.id else (s.name, s.start, s.end, str(s.attributes))

    return list({identity(signal): signal for signal in signals}.values())
