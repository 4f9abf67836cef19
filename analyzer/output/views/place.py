"""What happened at one line of a log, with the events just before and after it."""

from turnclock.analyzer.model.report import SessionReport, threads
from turnclock.analyzer.output.views.document import (
    Block,
    Cell,
    Document,
    Note,
    Notes,
    Table,
)
from turnclock.analyzer.output.views.events import (
    SHORTEST_WAIT_MS,
    Event,
    events_at,
    events_of,
    waits_of,
)
from turnclock.analyzer.output.views.parts import cell, heading_of

_NEIGHBOURS = 3


def place_view(session: SessionReport, thread: int, line: int, subtitle: str) -> Document:
    report = threads(session)[thread]
    everything = events_of(report)
    named = events_at(report, everything, 0, line)
    title = f"{heading_of(report)}:{line}"
    if not named:
        return Document(title, subtitle, [Notes("", [Note("The log has no request or call.")])])
    events = [event for event in everything if event.thread == named[0].thread]
    first = next(index for index, event in enumerate(events) if event is named[0])
    near = events[max(0, first - _NEIGHBOURS) : first + len(named) + _NEIGHBOURS]
    rows = [_row(event, event in named) for event in _with_waits(near, report)]
    columns = ["", "Line", "Start", "Time", "Event", "Context", "Cached", "What"]
    blocks: list[Block] = [Table("", columns, rows, "What")]
    turns = [turn for turn in report["turns"] if turn["line"] <= (named[0].line or 0)]
    facts = [Note(turn["prompt"], label="Prompt") for turn in turns[-1:] if turn["prompt"]]
    for event in named[:_NEIGHBOURS]:
        details = [f"{name.lower()} {value}" for name, value in event.details]
        details += [f"error {event.error}"] if event.error else []
        facts.append(Note(" · ".join(filter(None, [event.summary, *details])), label=event.name))
    blocks.append(Notes("", facts, private=True))
    return Document(title, subtitle, blocks, topic=report["session"]["title"] or "")


def _with_waits(events: list[Event], report: SessionReport) -> list[Event]:
    """Puts each wait before the first event that did not end before it."""
    timed = [event.interval for event in events if event.start is not None]
    low, high = (
        min((start for start, _ in timed), default=0),
        max((end for _, end in timed), default=0),
    )
    merged = events[:]
    for wait in waits_of(report):
        start, end = wait.interval
        if not wait.thread and end - start >= SHORTEST_WAIT_MS and low <= start <= high:
            later = (index for index, event in enumerate(merged) if event.interval[1] > start)
            merged.insert(next(later, len(merged)), wait)
    return merged


def _row(event: Event, is_named: bool) -> list[str | Cell]:
    sizes = (
        Cell("") if size is None else cell(size, "tokens") for size in (event.context, event.cached)
    )
    return [
        ">" if is_named else "",
        Cell(str(event.line or "")),
        cell(event.start, "ms"),
        Cell(event.time),
        event.name,
        *sizes,
        " · ".join(filter(None, (event.outcome, event.summary))),
    ]
