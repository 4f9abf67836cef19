"""Mutates recordings and runs every reader and renderer on them: fuzz.py SECONDS [SEED].

A seeded slice of this runs in the test suite.
"""

import json
import random
import sys
import tempfile
import time
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

import turnclock
from benchmarks.truth import RECORDINGS
from turnclock.analyzer.metrics.catalog import METRICS
from turnclock.analyzer.model.report import Report, threads
from turnclock.analyzer.output.export.otlp import otlp_lines
from turnclock.analyzer.output.export.perfetto import trace
from turnclock.analyzer.output.render import Presentation, render
from turnclock.analyzer.output.render.data import plain_data
from turnclock.analyzer.output.render.waterfall import waterfall
from turnclock.analyzer.output.views.session import Show, session_view
from turnclock.analyzer.pipeline.run import Query, profile
from turnclock.analyzer.verdicts.budgets import Budget, check
from turnclock.analyzer.verdicts.coverage import Allowed

_ODD_VALUES: list[Any] = [
    *(None, True, 0, -1, 1.5, 10**11, 10**30, 1e308, "", " ", "x", "\ud800", "\0/.."),
    *(
        [],
        {},
        [None],
        [[]],
        [{}],
        {"type": []},
        "0001-01-01T00:00:00+23:00",
        "9999-12-31T23:59:59Z",
    ),
]
_BUDGETS = [
    Budget.of(name, 0) for name in (*METRICS, "p95:request-time", "p50:tokens", "rate:empty-stops")
]


def seeds() -> list[bytes]:
    logs = [path.read_bytes() for path in sorted(RECORDINGS.rglob("*.jsonl"))]
    exported = (turnclock.analyze(path) for path in sorted(RECORDINGS.glob("*/[cs]*/logs")))
    return [log for log in logs if log] + [b"".join(otlp_lines(r["sessions"])) for r in exported]


def _slots(value: Any) -> Iterator[tuple[Any, Any]]:
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _slots(value[key])


def _with_field_changed(line: bytes, other: bytes, chance: random.Random) -> bytes:
    try:
        record, donor = json.loads(line), json.loads(other)
        parent, key = chance.choice(list(_slots(record)))
        borrowed = [holder[name] for holder, name in _slots(donor) if name == key]
    except (ValueError, IndexError):
        return line
    if chance.random() < 0.25:
        del parent[key]
    else:
        parent[key] = chance.choice(borrowed if borrowed and chance.random() < 0.5 else _ODD_VALUES)
    return json.dumps(record).encode()


def mutated(log: bytes, chance: random.Random) -> bytes:
    lines = log.split(b"\n")
    for _ in range(chance.choice((1, 3, 10, 40))):
        here, there = chance.randrange(len(lines)), chance.randrange(len(lines))
        match chance.randrange(10):
            case 0:
                lines[here], lines[there] = lines[there], lines[here]
            case 1:
                lines.insert(here, lines[there])
            case 2:
                lines[here] = b""
            case 3:
                at = chance.randint(0, len(lines[here]))
                lines[here] = lines[here][:at] + chance.choice((chance.randbytes(2), lines[there]))
            case _:
                lines[here] = _with_field_changed(lines[here], lines[there], chance)
    return b"\n".join(lines)


def exercise(path: Path) -> None:
    """Raises on a crash, on a report outside its schema, or on a broken sum."""
    try:
        report = profile([path], Query(with_text=True)).report
    except turnclock.TurnclockError:
        return
    msgspec.convert(plain_data(report), Report)
    check(report, _BUDGETS, Allowed())
    list(otlp_lines(report["sessions"])), list(trace(report["sessions"]))
    for session in report["sessions"]:
        for thread in threads(session):
            buckets: list[Any] = list(thread["breakdown"].values())
            if thread["timing"]["wallMs"] is not None:
                assert min(buckets) >= 0 and sum(buckets) == thread["timing"]["wallMs"], buckets
        document = session_view(session, Show(everything=True))
        shown = Presentation(report, [], lambda _, document=document: document)  # type: ignore[misc]
        for output in ("json", "markdown", "html"):
            list(render(shown, output))
        waterfall(session, 80)


def main(seconds: float, seed: int) -> int:
    logs, crashes, runs = seeds(), set(), 0
    folder, deadline = Path(tempfile.mkdtemp(prefix="turnclock-fuzz-")), time.monotonic() + seconds
    while time.monotonic() < deadline:
        chance, runs = random.Random(f"{seed} {runs}"), runs + 1
        (log := folder / "log.jsonl").write_bytes(mutated(chance.choice(logs), chance))
        try:
            exercise(log)
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            if (kind := (place.filename, place.lineno)) not in crashes:
                crashes.add(kind)
                print(log.rename(folder / f"{runs}.jsonl"), traceback.format_exc(-2), sep="\n")
    print(f"{runs} mutated logs, {len(crashes)} kinds of crash")
    return bool(crashes)


if __name__ == "__main__":
    sys.exit(main(float(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 0))
