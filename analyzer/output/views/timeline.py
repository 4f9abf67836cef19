"""The data of the page's timeline: its spans, their lanes and parents, and the folded waits."""

import shlex
from bisect import bisect_left
from collections import defaultdict
from typing import Any

from turnclock.analyzer.metrics.intervals import lanes
from turnclock.analyzer.metrics.text import START_CHARS
from turnclock.analyzer.model.clock import iso_time
from turnclock.analyzer.model.codes import ARGUMENT, CUT_TEXTS
from turnclock.analyzer.model.links import span_id
from turnclock.analyzer.model.report import (
    SessionReport,
    ToolEvent,
    is_redacted,
    started_at,
    threads,
    user_waits,
)
from turnclock.analyzer.model.table import Rows, column
from turnclock.analyzer.output.views.conversation import Text
from turnclock.analyzer.output.views.deeds import Deeds
from turnclock.analyzer.output.views.events import MODEL_KINDS, Event, events_of, waits_of
from turnclock.analyzer.output.views.session_tables import thread_names, waited_in
from turnclock.analyzer.wording.units import dollars, duration, local_time

_SHORTEST_FOLD_MS = 10_000
_LANE_NAMES = (("Requests", "Tools", "Waits"), ("Subagent", "↳ tools", "↳ waits"))
_Entry = dict[str, Any]


def timeline(report: SessionReport) -> dict[str, Any]:
    """Spans without a time have no lane, and appear only in the transcript."""
    events = sorted([*events_of(report), *waits_of(report)], key=lambda event: event.interval)
    timed = [event for event in events if event.start is not None]
    wall, active = report["timing"]["wallMs"], report["timing"]["activeMs"] or 0
    rows = _subagent_rows(timed)
    places = {id(event): (rows[event.thread], _group_of(event), event.lane) for event in timed}
    order = {place: index for index, place in enumerate(sorted(set(places.values())), 1)}
    family = _Family(report)
    long_wait = max(_SHORTEST_FOLD_MS, active // 200)
    return {
        "hasTimes": bool(timed) and wall is not None,
        "start": min([0, *(event.interval[0] for event in timed)]),
        "end": max([wall or 0, *(event.interval[1] for event in timed)]),
        "lanes": ["Turns", *("" if n else _LANE_NAMES[bool(row)][g] for row, g, n in order)],
        "folds": [[a, b, duration(b - a)] for a, b in user_waits(report) if b - a >= long_wait],
        "logs": [thread["session"]["path"] for thread in family.threads],
        "hasText": not (is_redacted(report) or report["session"]["archived"]),
        "forTheRest": _for_the_rest(report),
        "takesLine": report["session"]["path"] != "-",
        "turns": family.turns(),
        "threads": family.subagents(),
        "spans": [
            family.entry(e, order[places[id(e)]] if id(e) in places else None) for e in events
        ],
    }


def _for_the_rest(report: SessionReport) -> str:
    """How to see the texts that a page holds only in part, or not at all."""
    identity = report["session"]
    if is_redacted(report):
        return "--redact has left out all text."
    if identity["archived"]:
        return "The log is gone, and the kept history holds no text."
    log = "on the same log" if identity["path"] == "-" else shlex.quote(identity["path"])
    return f"For the whole prompts, replies and results, run: turnclock view {log}"


def _group_of(event: Event) -> int:
    return 0 if event.kind in MODEL_KINDS else 2 if event.kind in ("wait", "hook") else 1


def _subagent_rows(events: list[Event]) -> dict[int, int]:
    """Subagents that do not overlap share their lanes."""
    times: dict[int, list[int]] = defaultdict(list)
    for event in events:
        if event.thread:
            times[event.thread] += event.interval
    packed = lanes([(min(moments), max(moments)) for moments in times.values()])
    return {0: 0, **{thread: 1 + row for thread, row in zip(times, packed, strict=True)}}


def _piece(name: str, text: str | None, is_cut: bool) -> list[Text]:
    return [Text(name=name, text=text, isCut=is_cut)] if text else []


def _was_cut(field: str, cut_texts: list[str] | None, text: str | None) -> bool:
    """A saved report does not say what it has cut, so there the text itself must show it."""
    if cut_texts is not None:
        return field in cut_texts
    return len(text or "") == START_CHARS or "…" in (text or "")


class _Family:
    def __init__(self, report: SessionReport) -> None:
        self.threads, self.names = threads(report), thread_names(report)
        self.deeds = list(map(Deeds, self.threads))
        self.origin, self.waits = started_at(report), sorted(user_waits(report))
        self.arguments = [
            list(Rows.of(thread["toolEvents"]).zipped(ARGUMENT, CUT_TEXTS))
            for thread in self.threads
        ]

    def turns(self) -> list[_Entry]:
        entries, cut = [], column(self.threads[0]["turns"], CUT_TEXTS)
        for number, turn in enumerate(self.threads[0]["turns"], 1):
            time, waited = duration(turn["activeMs"]), waited_in(turn)
            is_cut = _was_cut("prompt", cut[number - 1], turn["prompt"])
            details = {
                "Active time": time,
                "Start": self._moment(turn["startedAtMs"]),
                "Waiting for you": waited and duration(waited),
                "Ending": turn["ending"],
            }
            entries.append(
                {
                    "id": span_id(0, ("turn", number)),
                    "kind": "turn",
                    "lane": None if turn["startedAtMs"] is None else 0,
                    "start": turn["startedAtMs"] or 0,
                    "end": turn["endedAtMs"] or turn["startedAtMs"] or 0,
                    "label": f"{number} {turn['prompt'] or ''}",
                    "name": f"turn {number}",
                    "deed": f"Turn {number}",
                    "about": turn["prompt"] or "",
                    "time": time,
                    "line": turn["line"],
                    "slowest": self._slowest_call(number),
                    "details": [pair for pair in details.items() if pair[1]],
                    "texts": _piece("Prompt", turn["prompt"], is_cut),
                }
            )
        return entries

    def _moment(self, ms: int | None) -> str:
        if ms is None or self.origin is None:
            return ""
        at = self.origin + ms
        return f"{local_time(iso_time(at))[:16]}:{at // 1000 % 60:02}"

    def _slowest_call(self, turn: int) -> dict[str, str] | None:
        slowest = self.deeds[0].slowest_call(turn)
        return {"id": span_id(0, slowest[0]), "text": slowest[1]} if slowest else None

    def subagents(self) -> list[_Entry]:
        return [
            {
                "id": f"{index}-thread",
                "kind": "subagent",
                "lane": None,
                "name": self.names[index],
                "deed": f"↳ {self.names[index]}",
                "details": [("Active time", duration(thread["timing"]["activeMs"]))],
                "texts": [],
                "time": duration(thread["timing"]["activeMs"]),
            }
            for index, thread in enumerate(self.threads)
            if index
        ]

    def entry(self, event: Event, lane: int | None) -> _Entry:
        thread, (kind, number) = event.thread, event.ref
        details = [
            ("Time", event.time),
            ("Start", self._moment(event.start)),
            ("Outcome", event.outcome),
            *(
                (name, "upper bound" if value == "upperBound" else value)
                for name, value in event.details
            ),
        ]
        entry = {
            "id": span_id(thread, event.ref),
            "parent": f"{thread}-thread" if thread else None,
            "kind": event.kind,
            "lane": lane,
            "start": event.interval[0],
            "end": event.interval[1],
            "label": "" if event.kind == "wait" else event.name,
            "name": f"{self.names[thread]}: {event.name}" if thread else event.name,
            "deed": event.name[0].upper() + event.name[1:],
            "time": event.time,
            "line": event.line,
            "details": [pair for pair in details if pair[1]],
            "texts": [],
        }
        if kind == "request":
            self._describe_request(entry, event, number)
        elif kind == "call":
            self._describe_call(entry, event, number)
        return entry

    def _describe_request(self, entry: _Entry, event: Event, number: int) -> None:
        row = self.threads[event.thread]["requests"][number - 1]
        calls = self.deeds[event.thread].of_request(number)
        is_usual = event.kind == "request" and row["stopReason"] in ("stop", "toolUse")
        entry |= {"label": str(number), "context": event.context, "cached": event.cached}
        entry["parent"] = entry["parent"] or span_id(0, ("turn", row["turn"]))
        entry["deed"] = calls or ("Reply" if is_usual else f"Request {event.outcome}")
        entry["texts"] = _piece("Error", event.error, event.error != row["errorMessage"])
        entry["about"] = "" if is_usual or not calls else event.outcome
        entry["details"] += [("Cost", dollars(row["costUsd"]))] if row["costUsd"] else []

    def _describe_call(self, entry: _Entry, event: Event, number: int) -> None:
        row = self.threads[event.thread]["toolEvents"][number - 1]
        deed = self.deeds[event.thread].of_call(number)
        entry |= {"label": deed, "deed": deed, "about": event.summary, "ms": event.length or 0}
        if request := row["request"]:
            entry["parent"] = span_id(event.thread, ("request", request))
        if row["kind"] != "question" and not event.thread and (ms := self._held_up(row)):
            entry["details"].insert(1, ("Waited for you", duration(ms)))
        whole, cut = self.arguments[event.thread][number - 1]
        for name, field, text in (
            ("Input", ARGUMENT, whole or row["summary"]),
            ("Error", "errorMessage", row["errorMessage"]),
        ):
            entry["texts"] += _piece(name, text, _was_cut(field, cut, text))

    def _held_up(self, call: ToolEvent) -> int:
        """The waits for the user between the request that made a call and the end of that call."""
        request = call["request"] and self.threads[0]["requests"][call["request"] - 1]
        if not request or request["startedAtMs"] is None or call["endedAtMs"] is None:
            return 0
        moments = (request["startedAtMs"], call["endedAtMs"])
        first, last = (bisect_left(self.waits, (ms, ms)) for ms in moments)
        return sum(end - start for start, end in self.waits[first:last])
