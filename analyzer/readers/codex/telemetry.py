"""Codex's own telemetry, as 0.177 sends it. It has only events, and no ids for requests."""

import re
from collections import defaultdict
from pathlib import Path
from typing import Any

from turnclock.analyzer.model.session import Request
from turnclock.analyzer.readers.agent import Launch, Observed, Switches, Telemetry
from turnclock.analyzer.readers.codex.calls import SCRIPT_COMMAND, TOOLS
from turnclock.analyzer.readers.codex.records import OUTPUT_LIMIT, TokenUsage
from turnclock.analyzer.readers.observing import STATUS, ObservedThread, fail_by, has_failed
from turnclock.analyzer.readers.switching import diverted, settings_in
from turnclock.analyzer.sources.otlp import Signal
from turnclock.analyzer.sources.untyped import text_field

NAME = "codex-telemetry"
_EVENTS = (
    *("user_prompt", "api_request", "websocket_connect", "websocket_request"),
    *("tool_decision", "tool_result", "agent_communication"),
)
_USE_HTTP = 426  # A server that takes no WebSocket answers with this, and Codex uses HTTP at once.
_FIRST_OUTPUT, _COMPLETED = "response.output_item.added", "response.completed"
_CUT_BY_LIMIT = "turnclock.output_limit"


def _is_used(signal: Signal) -> bool:
    if signal.name == "codex.sse_event":
        return signal.text("event.kind") in (_FIRST_OUTPUT, _COMPLETED)
    return signal.name.removeprefix("codex.") in _EVENTS


def _facts(signal: Signal) -> dict[str, Any]:
    return {_CUT_BY_LIMIT: True} if OUTPUT_LIMIT in (signal.text("error.message") or "") else {}


def _read(signals: list[Signal]) -> list[Observed]:
    threads: dict[str, _CodexTelemetry] = {}
    parents: dict[str | None, str | None] = {}
    for signal in signals:
        if signal.text("kind") == "spawn" and signal.text("sender_thread_id"):
            parents[signal.text("receiver_thread_id")] = signal.text("sender_thread_id")
        elif name := signal.text("conversation.id"):
            if name not in threads:
                threads[name] = _CodexTelemetry(name, signal)
            threads[name].feed(signal)
    for name, thread in threads.items():
        thread.observed.parent_id = parents.get(name)
    _mark_title_requests(list(threads.values()))
    return [thread.close() for thread in threads.values()]


def _mark_title_requests(threads: list["_CodexTelemetry"]) -> None:
    """The terminal client asks for a title in a conversation of its own, which has no log.

    It has one prompt and no calls, and the same process sends it during a turn of the real one.
    """
    by_body: dict[int, list[_CodexTelemetry]] = defaultdict(list)
    for thread in threads:
        session = thread.session
        if not (thread.observed.parent_id or session.calls) and len(session.prompts) == 1:
            asked_at = session.prompts[0].at or 0
            near = (other for body in thread.bodies for other in by_body[body])
            if host := next((other for other in near if other.was_busy_at(asked_at)), None):
                thread.observed.parent_id, thread.observed.is_side_call = host.session.id, True
        for body in thread.bodies:
            by_body[body].append(thread)


class _CodexTelemetry(ObservedThread):
    def __init__(self, name: str, first: Signal) -> None:
        super().__init__(NAME, TOOLS, name, first)
        self.session.agent_version = text_field(first.resource, "service.version")
        self.open: Request | None = None
        self.has_work = False
        """A prompt, a result or a failure has come since the last request began."""
        self.unasked: list[Request] = []
        """The requests over a WebSocket that began without any of those."""
        self.decisions: dict[str | None, Signal] = {}
        self.commands: list[tuple[int, bool]] = []
        """When each command inside a script began to run, and whether it waited for approval."""
        self.bodies: set[int] = set()
        """The export bodies that hold its events. Each comes from one process."""

    def feed(self, signal: Signal) -> None:
        self.bodies.add(id(signal.resource))
        match signal.name.removeprefix("codex."):
            case "user_prompt":
                if not self.session.prompts:
                    self._drop_warm_ups([r for r in self.unasked if not r.usage])
                self.add_turn(signal)
                self.has_work = True
            case "websocket_connect" if not has_failed(signal) or signal.count(STATUS) == _USE_HTTP:
                pass
            case "websocket_connect" | "websocket_request":
                had_work, request = self.has_work, self._begin(signal)
                self.unasked += [] if had_work else [request]
            case "api_request" if (signal.text("endpoint") or "/responses").endswith("/responses"):
                self._begin(signal)
            case "sse_event":
                self._stream(signal)
            case "tool_decision":
                self.decisions[signal.text("call_id")] = signal
            case "tool_result":
                self._result(signal)
                self.has_work = True

    def was_busy_at(self, at: int) -> bool:
        """Whether a prompt before this time had no finished reply yet."""
        asked = max((p.at for p in self.session.prompts if p.at and p.at <= at), default=None)
        replies = (request.end for request in self.session.requests if request.usage)
        return asked is not None and not any(end and asked < end < at for end in replies)

    def close(self) -> Observed:
        observed = self.finish()
        # Codex can exit without sending its last batch. A reply with calls is never the last.
        if self.open or self.decisions or not self.last or self.last.stop == "toolUse":
            observed.is_whole = False
        return observed

    def _begin(self, signal: Signal) -> Request:
        """The event of an attempt is sent when the headers arrive, or the socket has taken it."""
        follows_failure = self.last is not None and self.last.stop == "error"
        if signal.count("attempt") and not follows_failure:
            self.observed.is_whole = False
        request = self.add_attempt(signal, signal.began("duration_ms"), signal.text("model"))
        self.open, self.has_work = request, False
        if has_failed(signal):
            self._end(request, signal)
        return request

    def _drop_warm_ups(self, requests: list[Request]) -> None:
        """Before a prompt, Codex opens its WebSocket with a request that generates nothing."""
        self.session.requests = [own for own in self.session.requests if own not in requests]
        self.open, self.last = None, next(reversed(self.session.requests), None)

    def _stream(self, signal: Signal) -> None:
        request, kind = self.open, signal.text("event.kind")
        if kind == _COMPLETED and "duration_ms" not in signal.attributes:
            is_unasked = request in self.unasked if request else not self.has_work
            if is_unasked and signal.count("output_token_count") == 0:
                self._drop_warm_ups([request] if request else [])
                return
            if request is None:  # Its start was lost.
                request = self.add_attempt(signal, None, signal.text("model"))
                self.observed.is_whole = False
            self._end(request, signal)
        elif kind == _FIRST_OUTPUT and request and request.first_token_ms is None:
            request.first_token_ms = max(0, (signal.end or 0) - (request.start or 0))

    def _end(self, request: Request, signal: Signal) -> None:
        request.place(request.start, signal.end, "measured")
        request.stop, self.open = "stop", None
        if request.first_token_ms is None:
            request.first_token_ms = signal.count("ttft_ms")
        if signal.flag(_CUT_BY_LIMIT):
            request.stop = "length"
        elif has_failed(signal):
            fail_by(request, signal)
            self.has_work = bool(self.session.prompts)
        if (context := signal.count("input_token_count")) is not None:
            others = (
                signal.count(f"{n}_token_count") or 0 for n in ("cached", "cache_write", "output")
            )
            request.use(TokenUsage(context, *others).neutral(request.model))

    def _result(self, signal: Signal) -> None:
        """A result's duration includes the wait for approval, so the run starts at the decision."""
        call_id, called = signal.text("call_id"), signal.began("duration_ms")
        decision = self.decisions.pop(call_id, None)
        start = decision.end if decision else called
        waited = decision is not None and decision.text("source") == "User"
        if waited and called and start:
            self.session.approvals.append((called, start))
        if (call_id or "").startswith(SCRIPT_COMMAND):
            self.commands.append((start or 0, waited))
            return
        call = self.add_run(
            signal, call_id, signal.text("tool_name"), start, signal.flag("success") is False
        )
        if decision is None:  # A script has no decision of its own; its commands do.
            commands = sorted(c for c in self.commands if c[0] >= (called or 0))
            self.commands.clear()
            first = commands[0][0] if commands and commands[0][1] else start
            waits_later = any(waited for _, waited in commands[1:])
            call.place(first, signal.end, "upperBound" if waits_later else "measured")
        elif waited and (decision.text("decision") or "").startswith(("denied", "abort")):
            call.kind = "question"


def _switches(url: str, launch: Launch) -> Switches:
    """Codex ignores the standard endpoint, and stops exporting if it is told to compress."""
    import tomllib

    # With the default delay, Codex exits without sending the failure that ended its run.
    ours = Switches({"OTEL_BLRP_SCHEDULE_DELAY": "20"})
    ours.variables |= {
        name: None for name in launch.environment if re.fullmatch(r"OTEL_\w+_COMPRESSION", name)
    }
    path = Path(launch.environment.get("CODEX_HOME") or launch.home / ".codex", "config.toml")
    table = settings_in(path, tomllib.loads).get("otel")
    exporter = table.get("exporter") if isinstance(table, dict) else None
    if isinstance(exporter, dict) and "otlp-grpc" in exporter:
        ours.clash(
            f"{path} exports with otlp-grpc, and Codex refuses to start with a second exporter, so "
            "nothing will be recorded; change it to otlp-http or comment it out"
        )
        return ours
    if isinstance(exporter, dict):
        ours.clash(diverted(str(path)))
    if any(word.removeprefix("--config=").startswith("otel.exporter") for word in launch.arguments):
        ours.clash("the command sets otel.exporter itself, which overrules turnclock's")
    ours.arguments = [
        "-c",
        f'otel.exporter={{otlp-http={{endpoint="{url}/v1/logs",protocol="json"}}}}',
    ]
    return ours


RULES = Telemetry(
    _switches,
    lambda signal: (
        signal.name.startswith("codex.")
        or str(signal.resource.get("service.name")).startswith("codex")
    ),
    _is_used,
    _read,
    attributes=frozenset(
        """conversation.id event.kind model endpoint attempt duration_ms ttft_ms input_token_count
        output_token_count cached_token_count cache_write_token_count reasoning_token_count
        call_id tool_name decision source success prompt_length kind sender_thread_id
        receiver_thread_id""".split()
    ),
    text_attributes=frozenset(["prompt", "arguments", "output", "content"]),
    facts=_facts,
    opening="codex.conversation_starts",
)
