"""The usage of compaction requests, which Claude Code 2.1.358 keeps in a side file."""

from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from turnclock.analyzer.model.errors import UnreadableLog
from turnclock.analyzer.model.session import Session
from turnclock.analyzer.readers.api_usage import ApiUsage
from turnclock.analyzer.readers.fields import Fields
from turnclock.analyzer.readers.thread import first_model
from turnclock.analyzer.sources.records import Intake


class _Came(Fields):
    usage: ApiUsage | None = None


class _ModelCall(Fields):
    source: str | None = None
    came: _Came | None = None


class _CallRecord(Fields):
    attachment: _ModelCall | None = None


class _Summaries:
    decode = msgspec.json.Decoder(_CallRecord).decode

    def __init__(self) -> None:
        self.usages: list[ApiUsage] = []

    def knows(self, record: dict[str, Any]) -> bool:
        return False

    def feed(self, record: _CallRecord, line: int) -> None:
        call = record.attachment
        if call and call.source == "compact" and call.came and call.came.usage:
            self.usages.append(call.came.usage)


def side_files(log: Path) -> list[Path]:
    return [log.parent / log.name.partition(".")[0] / "subagents/model-calls/calls.jsonl.record"]


def add_compaction_usage(session: Session, log: Path) -> None:
    summaries = _Summaries()
    try:
        Intake(summaries).read(side_files(log)[0])
    except UnreadableLog:
        return  # Compactions without usage are reported as a blind spot.
    model = first_model(session)
    # Pair them from the end, because a fork's copied compactions come first and have no usage.
    for back, usage in enumerate(summaries.usages[::-1][: len(session.compactions)], 1):
        session.compactions[-back] = replace(session.compactions[-back], usage=usage.neutral(model))
