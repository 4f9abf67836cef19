"""The data of the page's timeline: its spans, their lanes and parents, and the folded waits."""

from collections import defaultdict
from typing import Any

from turnclock.analyzer.metrics.intervals import lanes
from turnclock.analyzer.metrics.tools import server_of
from turnclock.analyzer.model.codes import ARGUMENT
from turnclock.analyzer.model.links import span_id
from turnclock.analyzer.model.report import SessionReport, threads, user_waits
from turnclock.analyzer.model.table import column
from turnclock.analyzer.output.views.events import MODEL_KINDS, Event, events_of
from turnclock.analyzer.output.views.session_tables import thread_names, waited_in
from turnclock.analyzer.wording.units import duration

_SHORTEST_FOLD_MS = 10_000


def timeline(report: SessionReport) -> dict[str, Any]:
    """Spans without a time have no lane, and appear only in the tree."""
    events = sorted(events_of(report), key=lambda event: event.interval)
    timed = [event for event in events if event.start is not None]
    wall, active = report["timing"]["wallMs"], report["timing"]["activeMs"] or 0
    rows = _subagent_rows(timed)
    places = {id(s): (rows[s.thread], s.kind not in MODEL_KINDS, s.lane) for s in timed}
    order = {place: index for index, place in enumerate(sorted(set(places.values())), 1)}
    family = _Family(report)
    long_wait = max(_SHORTEST_FOLD_MS, active // 200)
    return {
        "hasTimes": bool(timed) and wall is not None,
        "start": min([0, *(event.interval[0] for event in timed)]),
        "end": max([wall or 0, *(event.interval[1] for event in timed)]),
        "lanes": ["Turns", *(_lane_name(*place) for place in order)],
        "folds": [[a, b, duration(b - a)] for a, b in user_waits(report) if b - a >= long_wait],
        "turns": _turns(report),
        "threads": family.subagents(),
        "spans": [
            family.entry(e, order[places[id(e)]] if id(e) in places else None) for e in events
        ],
    }


def _subagent_rows(events: list[Event]) -> dict[int, int]:
    """Subagents that do not overlap share their lanes."""
    times: dict[int, list[int]] = defaultdict(list)
    for event in events:
        if event.thread:
            times[event.thread] += event.interval
    packed = lanes([(min(moments), max(moments)) for moments in times.values()])
    return {0: 0, **{thread: 1 + row for thread, row in zip(times, packed, strict=True)}}


def _lane_name(row: int, is_call: bool, lane: int) -> str:
    if lane:
        return ""
    return ("↳ tools" if is_call else "Subagent") if row else "Tools" if is_call else "Requests"


def _turns(report: SessionReport) -> list[dict[str, Any]]:
    entries = []
    for number, turn in enumerate(report["turns"], 1):
        time, waited = duration(turn["activeMs"]), waited_in(turn)
        details = {
            "Active time": time,
            "Waiting for the user": waited and duration(waited),
            "Ending": turn["ending"],
            "Prompt": turn["prompt"],
            "Log line": str(turn["line"]),
        }
        entries.append(
            {
                "id": span_id(0, ("turn", number)),
                "kind": "turn",
                "lane": None if turn["startedAtMs"] is None else 0,
                "start": turn["startedAtMs"] or 0,
                "end": turn["endedAtMs"] or turn["startedAtMs"] or 0,
                "size": turn["activeMs"] or 0,
                "label": f"{number} {turn.get('prompt') or ''}",
                "title": f"turn {number}",
                "about": turn["prompt"] or "",
                "time": time,
                "tags": ["turn"],
                "details": [pair for pair in details.items() if pair[1]],
            }
        )
    return entries


class _Family:
    def __init__(self, report: SessionReport) -> None:
        self.threads, self.names = threads(report), thread_names(report)
        self.arguments = [column(thread["toolEvents"], ARGUMENT) for thread in self.threads]

    def subagents(self) -> list[dict[str, Any]]:
        return [
            {
                "id": f"{index}-thread",
                "kind": "subagent",
                "title": self.names[index],
                "time": duration(thread["timing"]["activeMs"]),
            }
            for index, thread in enumerate(self.threads)
            if index
        ]

    def entry(self, event: Event, lane: int | None) -> dict[str, Any]:
        thread, (kind, number) = event.thread, event.ref or (event.kind, event.line or 0)
        tags: list[str] = [kind, event.kind]
        parent, argument = f"{thread}-thread" if thread else None, None
        if kind == "request":
            request = self.threads[thread]["requests"][number - 1]
            tags.append(f"model:{request['model']}")
            parent = parent or span_id(0, ("turn", request["turn"]))
        elif kind == "call":
            call = self.threads[thread]["toolEvents"][number - 1]
            named = {
                "tool": event.name,
                "command": call["command"],
                "server": server_of(event.name),
            }
            tags += [f"{key}:{name}" for key, name in named.items() if name]
            tags = [tag for tag in tags if tag != "call" or call["kind"] != "question"]
            parent = span_id(thread, ("request", call["request"])) if call["request"] else parent
            argument = self.arguments[thread][number - 1]
        details = [
            ("Time", event.time),
            ("Start", event.start is not None and duration(event.start)),
            ("Outcome", event.outcome),
            *event.details,
            ("Log line", str(event.line or "")),
            ("Call", argument or event.summary),
        ]
        return {
            "id": f"{thread}-{kind}-{number}",
            "parent": parent,
            "kind": event.kind,
            "lane": lane,
            "start": event.interval[0],
            "end": event.interval[1],
            "label": str(number) if kind == "request" else event.name,
            "title": f"{self.names[thread]}: {event.name}" if thread else event.name,
            "about": event.summary if kind == "call" else event.outcome,
            "time": event.time,
            "tags": [*dict.fromkeys(tags), f"line:{thread}:{event.line}"],
            "context": event.context,
            "cached": event.cached,
            "chars": event.chars,
            "details": [pair for pair in details if pair[1]],
        }
