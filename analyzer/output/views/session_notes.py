"""The lists of remarks on one session. On a page, each leads to its place on the timeline."""

from collections import defaultdict
from collections.abc import Sequence

from turnclock.analyzer.metrics.intervals import known_sum, roughest
from turnclock.analyzer.model.links import link, span_id
from turnclock.analyzer.model.report import RequestRow, SessionReport, threads
from turnclock.analyzer.model.table import Rows
from turnclock.analyzer.output.views.document import Lead, Note
from turnclock.analyzer.output.views.events import events_at, events_of
from turnclock.analyzer.output.views.parts import first, marked
from turnclock.analyzer.wording.clip import clipped, cut_at
from turnclock.analyzer.wording.failures import cause_of
from turnclock.analyzer.wording.units import duration

_SLOWEST_TURNS = 3
_PROMPT_CHARS = 76
_QUOTED_CHARS = 200
_MOST_LISTED_ALIKE = 3
_MOST_FAILED_CALLS = 12


def _located(text: str, thread: int, line: int, target: str) -> Note:
    whose = f"subagent {thread}: " if thread else ""
    return Note(whose + text, "bad", f"line {line}", leads=[Lead("show", target)])


def failures(report: SessionReport) -> list[Note]:
    """Many failures of one kind make one note."""
    notes = []
    for index, thread in enumerate(threads(report)):
        rows, alike = Rows.of(thread["requests"]), defaultdict(list)
        for number, (stop, is_empty) in enumerate(rows.zipped("stopReason", "emptyStop"), 1):
            if stop == "error":
                alike[cause_of(rows[number - 1])].append(number)
            elif is_empty:
                what = (
                    "ended a turn with nothing shown"
                    if _ends_turn(rows, number)
                    else "came back empty"
                )
                alike[what].append(number)
        texts = {}
        for cause, numbers in alike.items():
            if len(numbers) > _MOST_LISTED_ALIKE:
                texts[numbers[0]] = _many(cause, [rows[number - 1] for number in numbers])
            else:
                texts |= {number: _one(thread, number) for number in numbers}
        notes += [
            _located(
                texts[n], index, rows[n - 1]["line"], link(report, span_id(index, ("request", n)))
            )
            for n in sorted(texts)
        ]
    return notes


def _ends_turn(rows: Sequence[RequestRow], number: int) -> bool:
    return number == len(rows) or rows[number]["turn"] != rows[number - 1]["turn"]


def _one(thread: SessionReport, number: int) -> str:
    rows = thread["requests"]
    row, name = (
        rows[number - 1],
        "a request" if thread["timing"]["requests"] is None else f"request {number}",
    )
    if row["stopReason"] == "error":
        took = marked(row["durationMs"], row["precision"])
        after = "" if row["durationMs"] is None else f" after {took}"
        return f"{name} {cause_of(row)}{after} and {'was' if row['retried'] else 'was not'} retried"
    if _ends_turn(rows, number):
        return f"turn {row['turn']} ended with nothing shown"
    return f"{name} came back empty and the agent asked again"


def _many(cause: str, rows: list[RequestRow]) -> str:
    ms, retried = known_sum(row["durationMs"] for row in rows), sum(row["retried"] for row in rows)
    took = "" if ms is None else f", in {marked(ms, roughest({row['precision'] for row in rows}))}"
    again = f"; {retried} were retried" if rows[0]["stopReason"] == "error" else ""
    return f"{len(rows)} times a request {cause}{took}{again}"


def failed_calls(report: SessionReport) -> list[Note]:
    alike = defaultdict(list)
    for index, thread in enumerate(threads(report)):
        for number, row in enumerate(thread["toolEvents"], 1):
            if row["isError"] and row["kind"] != "question":
                name = row["command"] or row["toolName"]
                alike[name, clipped(row["errorMessage"], _QUOTED_CHARS)].append(
                    (index, row["line"], number)
                )
    notes = []
    for (name, error), ((index, line, number), *more) in alike.items():
        times = f" {len(more) + 1} times" if more else ""
        text = f"{name} failed{times}{error and ': '}{error}"
        notes.append(_located(text, index, line, link(report, span_id(index, ("call", number)))))
    return first(notes, _MOST_FAILED_CALLS, "error")


def slowest_turns(report: SessionReport) -> list[Note]:
    turns = report["turns"]
    if len(turns) < 2:
        return []
    active = [turn["activeMs"] or 0 for turn in turns]
    return [
        Note(
            clipped(turns[index]["prompt"], _PROMPT_CHARS) or "(no prompt in the log)",
            label=f"turn {index + 1}, {duration(active[index])}",
        )
        for index in sorted(range(len(turns)), key=lambda index: -active[index])[:_SLOWEST_TURNS]
        if active[index]
    ]


def questions(report: SessionReport) -> list[Note]:
    answers = ("(no answer)" if q["answer"] is None else q["answer"] for q in report["questions"])
    return [
        Note(" → ".join(cut_at(text, _QUOTED_CHARS) for text in (question["question"], answer)))
        for question, answer in zip(report["questions"], answers, strict=True)
    ]


def link_to_line(report: SessionReport, thread: int, line: int) -> str:
    events = events_at(report, events_of(report), thread, line)
    return next((link(report, span_id(e.thread, e.ref)) for e in events), "")
