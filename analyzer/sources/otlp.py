"""OTLP's JSON encoding: an export body as spans and events with plain attributes, and back."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import groupby
from typing import Any

import msgspec
from msgspec import Struct

from turnclock.analyzer.sources.records import BadRecord

RECEIVER_SCOPE = "turnclock record"
_ERROR_STATUS = (2, "STATUS_CODE_ERROR")
_LARGEST_COUNT = 10**12
_LATEST_NANOS = 2**63
_Nanos = int | float | str


class _Wire(msgspec.Struct, gc=False):
    pass


class _Array(_Wire):
    values: list["_Value"] = []


class _Table(_Wire):
    values: list["_Attribute"] = []


class _Value(_Wire):
    stringValue: str | None = None
    intValue: int | str | None = None
    doubleValue: float | str | None = None
    boolValue: bool | None = None
    arrayValue: _Array | None = None
    kvlistValue: _Table | None = None

    def plain(self) -> Any:
        if self.arrayValue is not None:
            return [value.plain() for value in self.arrayValue.values]
        if self.kvlistValue is not None:
            return _unpack(self.kvlistValue.values)
        if self.intValue is not None:
            return _integer(self.intValue)
        known = (self.stringValue, self.doubleValue, self.boolValue)
        return next((value for value in known if value is not None), None)


class _Attribute(_Wire):
    key: str = ""
    value: _Value | None = None


class _Status(_Wire):
    code: int | str = 0
    message: str | None = None


class _Mark(_Wire):
    name: str = ""
    timeUnixNano: _Nanos = 0


class _Span(_Wire):
    name: str = ""
    traceId: str = ""
    spanId: str = ""
    parentSpanId: str | None = None
    startTimeUnixNano: _Nanos = 0
    endTimeUnixNano: _Nanos = 0
    attributes: list[_Attribute] = []
    events: list[_Mark] = []
    status: _Status | None = None


class _Event(_Wire):
    eventName: str = ""
    timeUnixNano: _Nanos = 0
    observedTimeUnixNano: _Nanos = 0
    attributes: list[_Attribute] = []


class _Resource(_Wire):
    attributes: list[_Attribute] = []


class _ScopeName(_Wire):
    name: str | None = None


class _Scope(_Wire):
    scope: _ScopeName | None = None
    spans: list[_Span] = []
    logRecords: list[_Event] = []


class _Sender(_Wire):
    resource: _Resource | None = None
    scopeSpans: list[_Scope] = []
    scopeLogs: list[_Scope] = []


class Body(_Wire):
    """One export request. Metrics are not read."""

    resourceSpans: list[_Sender] = []
    resourceLogs: list[_Sender] = []
    turnclockLine: int | None = None
    """`turnclock record` numbers its lines from 1."""
    turnclockClosed: bool = False
    """It sets this on a last line if it lost nothing."""
    turnclockLost: bool = False
    """Its first release set this on a last line if it had to refuse a body."""

    @property
    def is_stored(self) -> bool:
        """Whether `turnclock record` wrote it, leaving out the events that it has no use for."""
        scopes = (scope.scope for sender in self.resourceLogs for scope in sender.scopeLogs)
        return any(scope and scope.name == RECEIVER_SCOPE for scope in scopes)


class Signal(Struct, eq=False):
    """A span, or an event, which is a log record. An event starts and ends at one time."""

    name: str
    start: int | None
    end: int | None
    attributes: dict[str, Any]
    resource: dict[str, Any]
    """What the sending process says of itself. Signals that it sent together share this object."""
    line: int = 0
    is_span: bool = False
    trace: str = ""
    id: str = ""
    parent_id: str | None = None
    error: str | None = None
    """Set, though perhaps empty, if the span's status is an error."""
    marks: list[tuple[str, int]] = []
    """The names and times of the events on a span."""
    path: str = ""
    is_stored: bool = False
    """It comes from a file of `turnclock record`."""

    def text(self, *keys: str) -> str | None:
        return next((v for key in keys if isinstance(v := self.attributes.get(key), str)), None)

    def number(self, *keys: str) -> float | None:
        """Agents send a number either typed or as text, even within one record."""
        for key in keys:
            if key in self.attributes:
                with suppress(TypeError, ValueError, OverflowError):
                    if 0 <= (value := float(self.attributes[key])) <= _LARGEST_COUNT:
                        return value
        return None

    def count(self, *keys: str) -> int | None:
        number = self.number(*keys)
        return None if number is None else round(number)

    def flag(self, key: str) -> bool | None:
        return {"true": True, "false": False}.get(str(self.attributes.get(key)).lower())

    def began(self, length_key: str) -> int | None:
        """When the work began that this event ends, from the attribute with its length in ms."""
        length = self.count(length_key)
        return None if self.end is None or length is None else self.end - length


def signals_of(body: Body, line: int) -> list[Signal]:
    signals = []
    for sender in (*body.resourceSpans, *body.resourceLogs):
        resource = _unpack(sender.resource.attributes) if sender.resource else {}
        for scope in (*sender.scopeSpans, *sender.scopeLogs):
            signals += [_span(span, resource, line) for span in scope.spans]
            signals += [_event(event, resource, line) for event in scope.logRecords]
    if body.is_stored:
        for signal in signals:
            signal.is_stored = True
    return signals


def body_of(signals: Iterable[Signal], scope: str) -> dict[str, Any]:
    """An export body that `signals_of` reads back as these signals."""
    body: dict[str, Any] = defaultdict(list)
    for (is_span, _), members in groupby(signals, key=lambda s: (s.is_span, id(s.resource))):
        sent = list(members)
        kind, key = ("Spans", "spans") if is_span else ("Logs", "logRecords")
        records = {"scope": {"name": scope}, key: [_packed(signal) for signal in sent]}
        resource = {"attributes": pack(sent[0].resource)}
        body[f"resource{kind}"].append({"resource": resource, f"scope{kind}": [records]})
    return dict(body)


def pack(values: Mapping[str, Any]) -> list[dict[str, Any]]:
    return [{"key": key, "value": _typed(v)} for key, v in values.items() if v is not None]


def _typed(value: object) -> dict[str, Any]:
    if isinstance(value, list):
        return {"arrayValue": {"values": [_typed(item) for item in value]}}
    if isinstance(value, dict):
        return {"kvlistValue": {"values": pack(value)}}
    if isinstance(value, bool):
        return {"boolValue": value}
    if isinstance(value, int):
        return {"intValue": str(value)}
    return {"doubleValue" if isinstance(value, float) else "stringValue": value}


def _packed(signal: Signal) -> dict[str, Any]:
    def nanos(ms: int | None) -> str:
        return str((ms or 0) * 1_000_000)

    if not signal.is_span:
        attributes = pack({"event.name": signal.name, **signal.attributes})
        return {"timeUnixNano": nanos(signal.end), "attributes": attributes}
    return {
        "name": signal.name,
        "traceId": signal.trace,
        "spanId": signal.id,
        "parentSpanId": signal.parent_id or "",
        "startTimeUnixNano": nanos(signal.start),
        "endTimeUnixNano": nanos(signal.end),
        "attributes": pack(signal.attributes),
        "events": [{"name": name, "timeUnixNano": nanos(at)} for name, at in signal.marks],
        "status": {} if signal.error is None else {"code": 2, "message": signal.error},
    }


def _unpack(attributes: list[_Attribute]) -> dict[str, Any]:
    return {item.key: item.value.plain() for item in attributes if item.value}


def _span(span: _Span, resource: dict[str, Any], line: int) -> Signal:
    start, end = _millis(span.startTimeUnixNano), _millis(span.endTimeUnixNano)
    signal = Signal(span.name, start, end, _unpack(span.attributes), resource, line, True)
    signal.trace, signal.id = _id(span.traceId), _id(span.spanId)
    signal.parent_id = _id(span.parentSpanId or "") or None
    signal.marks = [(mark.name, at) for mark in span.events if (at := _millis(mark.timeUnixNano))]
    if span.status and span.status.code in _ERROR_STATUS:
        signal.error = span.status.message or ""
    return signal


def _id(text: str) -> str:
    """An id in hexadecimal means the same in either case. Some exporters write base64 instead."""
    return text if text.endswith("=") else text.lower()


def _event(event: _Event, resource: dict[str, Any], line: int) -> Signal:
    attributes = _unpack(event.attributes)
    at = _millis(event.timeUnixNano) or _millis(event.observedTimeUnixNano)
    name = attributes.pop("event.name", None)
    return Signal(
        name if isinstance(name, str) else event.eventName, at, at, attributes, resource, line
    )


def _integer(value: int | float | str) -> int:
    try:
        return int(value)
    except (ValueError, OverflowError) as error:
        raise BadRecord("text where a number belongs") from error


def _millis(nanos: _Nanos) -> int | None:
    number = _integer(nanos)
    return (number + 500_000) // 1_000_000 if 0 < number < _LATEST_NANOS else None
