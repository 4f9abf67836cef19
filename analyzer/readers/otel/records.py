"""OTLP's JSON encoding, and a span with its attributes unpacked."""

from dataclasses import dataclass, field
from typing import Any, Literal

from turnclock.analyzer.readers.fields import Record
from turnclock.analyzer.sources.records import BadRecord

Role = Literal["request", "call", "agent", "extra", "other"]

_ROLES: dict[object, Role] = {
    "chat": "request",
    "generate_content": "request",
    "text_completion": "request",
    "execute_tool": "call",
    "invoke_agent": "agent",
}
_ERROR_STATUS = (2, "STATUS_CODE_ERROR")
_LARGEST_COUNT = 10**12
_LATEST_NANOS = 2**63


class Values(Record):
    values: list["Value"] = []


class Value(Record):
    stringValue: str | None = None
    intValue: int | str | None = None
    doubleValue: float | str | None = None
    boolValue: bool | None = None
    arrayValue: Values | None = None

    def plain(self) -> Any:
        if self.arrayValue is not None:
            return [value.plain() for value in self.arrayValue.values]
        if self.intValue is not None:
            return _integer(self.intValue)
        known = (self.stringValue, self.doubleValue, self.boolValue)
        return next((value for value in known if value is not None), None)


class Attribute(Record):
    key: str = ""
    value: Value | None = None


class Status(Record):
    code: int | str = 0
    message: str | None = None


class RawSpan(Record):
    traceId: str = ""
    spanId: str = ""
    parentSpanId: str | None = None
    startTimeUnixNano: int | float | str = 0
    endTimeUnixNano: int | float | str = 0
    attributes: list[Attribute] = []
    status: Status | None = None


class Resource(Record):
    attributes: list[Attribute] = []


class Scope(Record):
    spans: list[RawSpan] = []


class ResourceSpans(Record):
    resource: Resource | None = None
    scopeSpans: list[Scope] = []


class Batch(Record):
    resourceSpans: list[ResourceSpans] = []


@dataclass(slots=True, eq=False)
class GenAiSpan:
    line: int
    trace: str
    id: str
    parent_id: str | None
    start: int | None
    end: int | None
    attributes: dict[str, Any]
    resource: dict[str, Any]
    error: str | None
    role: Role
    children: list["GenAiSpan"] = field(default_factory=list)

    @property
    def position(self) -> tuple[int, int]:
        """Its place in order. turnclock's export numbers its spans, as some have no true time."""
        return self.count("turnclock.order") or 0, self.start or 0

    def text(self, *keys: str) -> str | None:
        return next((v for key in keys if isinstance(v := self.attributes.get(key), str)), None)

    def number(self, *keys: str) -> float | None:
        values = (self.attributes.get(key) for key in keys)
        numbers = (v for v in values if isinstance(v, int | float) and 0 <= v <= _LARGEST_COUNT)
        return next(numbers, None)

    def count(self, *keys: str) -> int | None:
        number = self.number(*keys)
        return None if number is None else round(number)


def unpack(attributes: list[Attribute]) -> dict[str, Any]:
    return {item.key: item.value.plain() for item in attributes if item.value}


def read_span(raw: RawSpan, resource: dict[str, Any], line: int) -> GenAiSpan:
    attributes = unpack(raw.attributes)
    error = attributes.get("error.type")
    if raw.status and raw.status.code in _ERROR_STATUS:
        status = attributes.get("http.response.status_code")
        parts = (status if status != 200 else None, raw.status.message or error)
        error = " ".join(str(part) for part in parts if part) or "error"
    operation = attributes.get("gen_ai.operation.name")
    role = _ROLES.get(operation if isinstance(operation, str) else None, "other")
    return GenAiSpan(
        line,
        raw.traceId,
        raw.spanId,
        raw.parentSpanId or None,
        _millis(raw.startTimeUnixNano),
        _millis(raw.endTimeUnixNano),
        attributes,
        resource,
        None if error is None else str(error),
        "extra" if "turnclock.span" in attributes else role,
    )


def _integer(value: int | float | str) -> int:
    try:
        return int(value)
    except (ValueError, OverflowError) as error:
        raise BadRecord("text where a number belongs") from error


def _millis(nanos: int | float | str) -> int | None:
    number = _integer(nanos)
    return (number + 500_000) // 1_000_000 if 0 < number < _LATEST_NANOS else None
