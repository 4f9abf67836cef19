"""OTLP JSON lines under the GenAI conventions. `readers.otel` reads back the same figures."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from hashlib import sha256
from itertools import count
from typing import Any

import orjson

from turnclock.analyzer.model.report import (
    RequestRow,
    SessionReport,
    ToolEvent,
    lost_lines,
    started_at,
)
from turnclock.analyzer.sources.otlp import pack
from turnclock.analyzer.wording.failures import cause_of

OtlpSpan = dict[str, Any]

_SCHEMA = "https://opentelemetry.io/schemas/1.45.0"
_INTERNAL, _CLIENT = 1, 3
_LINE_BYTES = 900_000  # The collector's file receiver cuts a line at 1 MiB by default.
_FINISH_REASONS = {"toolUse": "tool_call"}
_PROVIDERS = {"claude": "anthropic", "gpt": "openai", "codex": "openai", "gemini": "gcp.gemini"}


def otlp_lines(sessions: list[SessionReport]) -> Iterator[bytes]:
    names: Counter[str] = Counter()
    for session in sessions:
        identity = session["session"]
        name = identity["id"] or "session"
        names[name] += 1
        name += f"#{names[name]}" if names[name] > 1 else ""
        trace = sha256(f"{name} {identity['startedAt']}".encode()).hexdigest()[:32]
        service = {
            "service.name": session["session"]["agent"],
            "service.version": identity["agentVersion"],
        }
        spans = _Thread(session, name, trace, count(1)).spans(None)
        for batch in _batches(spans):
            scopes = [{"scope": {"name": "turnclock"}, "spans": batch, "schemaUrl": _SCHEMA}]
            group = {"resource": {"attributes": pack(service)}, "scopeSpans": scopes}
            yield orjson.dumps({"resourceSpans": [group]}, option=orjson.OPT_APPEND_NEWLINE)


def _batches(spans: Iterator[OtlpSpan]) -> Iterator[list[OtlpSpan]]:
    batch: list[OtlpSpan] = []
    size = 0
    for span in spans:
        if (size := size + (own := len(orjson.dumps(span)) + 1)) > _LINE_BYTES and batch:
            yield batch
            batch, size = [], own
        batch.append(span)
    yield batch


class _Thread:
    """A session span holds the turns; a turn holds its requests and calls."""

    def __init__(
        self, report: SessionReport, name: str, trace: str, numbers: Iterator[int]
    ) -> None:
        self.report, self.name, self.trace, self.numbers = report, name, trace, numbers
        self.origin = started_at(report) or 1

    def spans(self, parent: OtlpSpan | None) -> Iterator[OtlpSpan]:
        report = self.report
        known = report["timing"]["wallMs"] is not None
        times = {"startedAtMs": 0 if known else None, "endedAtMs": report["timing"]["wallMs"]}
        yield (root := self._span("session", times, parent, self._session()))
        yield from self._work(root)
        for wait in report["waits"]:
            attributes = {"turnclock.span": wait["kind"], "turnclock.event": wait["event"]}
            yield self._span(f"wait {wait['kind']}", wait, root, attributes)
        for number, subagent in enumerate(report["subagents"], 1):
            name = subagent["session"]["id"] or f"{self.name}/{number}"
            yield from _Thread(subagent, name, self.trace, self.numbers).spans(root)

    def _work(self, root: OtlpSpan) -> Iterator[OtlpSpan]:
        report = self.report
        requests: dict[int, list[tuple[int, RequestRow]]] = defaultdict(list)
        calls: dict[int | None, list[ToolEvent]] = defaultdict(list)
        for number, request in enumerate(report["requests"], 1):
            requests[request["turn"]].append((number, request))
        for call in report["toolEvents"]:
            calls[call["request"]].append(call)
        compactions, loose = report["compactions"][::-1], calls[None][::-1]
        for index, turn in enumerate(report["turns"], 1):
            agent = {"gen_ai.operation.name": "invoke_agent", "turnclock.ending": turn["ending"]}
            yield (parent := self._span("invoke_agent", turn, root, agent | self._provider(None)))
            for number, request in requests[index]:
                while compactions and compactions[-1]["line"] < request["line"]:
                    yield self._compaction(compactions.pop(), root)
                yield self._request(request, parent)
                yield from (self._call(call, parent) for call in calls[number])
            following = report["turns"][index : index + 1]
            while loose and not (following and following[0]["line"] < loose[-1]["line"]):
                yield self._call(loose.pop(), parent)
        yield from (self._call(call, root) for call in reversed(loose))
        yield from (self._compaction(row, root) for row in reversed(compactions))

    def _span(
        self, name: str, row: Mapping[str, Any], parent: OtlpSpan | None, attributes: dict[str, Any]
    ) -> OtlpSpan:
        start, end, number = row["startedAtMs"], row["endedAtMs"], next(self.numbers)
        unknown = [word for word, time in (("start", start), ("end", end)) if time is None]
        start = (end or 0) if start is None else start
        attributes |= {
            "gen_ai.conversation.id": self.name,
            "turnclock.order": number,
            "turnclock.precision": row.get("precision"),
            "turnclock.unknown_times": ",".join(unknown) or None,
        }
        return {
            "traceId": self.trace,
            "spanId": f"{self.trace[:8]}{number:08x}",
            "parentSpanId": parent["spanId"] if parent else "",
            "name": name,
            "kind": _INTERNAL,
            "startTimeUnixNano": str((self.origin + start) * 10**6),
            "endTimeUnixNano": str((self.origin + (start if end is None else end)) * 10**6),
            "attributes": pack(attributes),
        }

    def _session(self) -> dict[str, Any]:
        report, usage = self.report, self.report["usage"]
        lost = lost_lines(report)
        attributes: dict[str, Any] = {
            "turnclock.span": "session",
            "turnclock.telemetry": report["session"]["telemetry"] or None,
            "turnclock.origin": report["session"]["origin"],
            "turnclock.some_requests": report["timing"]["requests"] is None or None,
            "turnclock.blind_spots": orjson.dumps(report["blindSpots"]).decode(),
            "turnclock.warnings": orjson.dumps(lost).decode() if lost else None,
            "turnclock.cost_with_subagents": report["withSubagents"]["costUsd"],
            "turnclock.cost_estimated": report["pricing"]["estimated"] or None,
        }
        # Compactions and streams have usage that no request carries.
        listed = sum(
            (r["contextTokens"] or 0) + (r["outputTokens"] or 0) for r in report["requests"]
        )
        if usage["totalTokens"] not in (None, listed):
            context = (usage["totalTokens"] or 0) - (usage["outputTokens"] or 0)
            attributes["gen_ai.request.model"] = next(iter(report["session"]["models"]), None)
            attributes |= _usage("turnclock.usage", context, usage)
        return attributes

    def _provider(self, model: str | None) -> dict[str, Any]:
        """Required by the conventions. Logs name only the model, so it is told from that."""
        model = model or next(iter(self.report["session"]["models"]), "")
        known = (provider for word, provider in _PROVIDERS.items() if word in model)
        return {"gen_ai.provider.name": next(known, "unknown")}

    def _request(self, row: RequestRow, parent: OtlpSpan) -> OtlpSpan:
        stop, first_token = row["stopReason"], row["firstTokenMs"]
        paused = (
            stop == "stop"
            and row["hasText"] is False
            and not (row["emptyStop"] or row["toolCalls"])
        )
        reason = "pause_turn" if paused else stop and _FINISH_REASONS.get(stop, stop)
        attributes = {
            "gen_ai.operation.name": "chat",
            **self._provider(row["model"]),
            "gen_ai.request.model": row["model"],
            "gen_ai.response.finish_reasons": reason and [reason],
            "gen_ai.response.time_to_first_chunk": None
            if first_token is None
            else first_token / 1000,
            **_usage("gen_ai.usage", row["contextTokens"], row),
            "error.type": cause_of(row) if stop == "error" else None,
            "http.response.status_code": row["status"],
            "turnclock.failure": row["failure"],
            "turnclock.cost": row["costUsd"],
            "turnclock.has_text": row["hasText"],
        }
        span = self._span(f"chat {row['model'] or ''}".strip(), row, parent, attributes)
        return _with_status(span | {"kind": _CLIENT}, stop == "error", row["errorMessage"])

    def _call(self, row: ToolEvent, parent: OtlpSpan) -> OtlpSpan:
        attributes = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": row["toolName"],
            "gen_ai.tool.call.id": row["toolUseId"],
            "error.type": "tool_error" if row["isError"] else None,
            "turnclock.kind": row["kind"],
            "turnclock.output_chars": row["outputChars"],
            "turnclock.summary": row["summary"],
            "turnclock.command": row["command"],
            "turnclock.also_ran": row["alsoRan"] and ",".join(row["alsoRan"]),
            "turnclock.has_pauses": _has_pauses(row) or None,
            "turnclock.at_least_ms": row["atLeastMs"],
            "turnclock.at_most_ms": row["atMostMs"],
            "turnclock.unfinished": row["isError"] is None or None,
            "turnclock.no_request": row["request"] is None or None,
        }
        span = self._span(f"execute_tool {row['toolName']}", row, parent, attributes)
        return _with_status(span, bool(row["isError"]), None)

    def _compaction(self, row: Mapping[str, Any], parent: OtlpSpan) -> OtlpSpan:
        return self._span("compaction", row, parent, {"turnclock.span": "compaction"})


def _has_pauses(row: ToolEvent) -> bool:
    return (row["durationMs"] or 0) < (row["endedAtMs"] or 0) - (row["startedAtMs"] or 0)


def _with_status(span: OtlpSpan, failed: bool, message: str | None) -> OtlpSpan:
    return span | {"status": {"code": 2, "message": message or ""}} if failed else span


def _usage(prefix: str, context: int | None, row: Mapping[str, Any]) -> dict[str, Any]:
    return {
        f"{prefix}.input_tokens": context,
        f"{prefix}.output_tokens": row["outputTokens"],
        f"{prefix}.cache_read.input_tokens": row["cacheReadTokens"],
        f"{prefix}.cache_creation.input_tokens": row["cacheWriteTokens"],
        # Its name since the GenAI conventions moved to a repository of their own.
        f"{prefix}.cache_write.input_tokens": row["cacheWriteTokens"],
    }
