import shutil
from pathlib import Path

import pytest
from msgspec import msgpack

from benchmarks.measure import pi_lines
from tests.builders import BAKERY, RECORDINGS, figures, log_of, pi, session_of
from turnclock.analyzer.metrics.changes import ChangeTracker
from turnclock.analyzer.metrics.summary import record_of
from turnclock.analyzer.metrics.text import add_text
from turnclock.analyzer.pipeline.follow import Follower
from turnclock.analyzer.pipeline.price import priced
from turnclock.analyzer.pipeline.price_list import Prices

LOGS = [
    p for p in sorted(RECORDINGS.rglob("*.jsonl")) if p.stat().st_size and "agent-" not in p.name
]


def report_of(sessions):
    records = [record_of(session, is_subagent=False) for session in sessions]
    for record, session in zip(records, sessions, strict=True):
        add_text(record, session)
    return [figures(priced(record, Prices())) for record in records]


def followed(path):
    return Follower(Path(path), None, include_copied=False)


@pytest.mark.parametrize("log", LOGS, ids=lambda p: "/".join(p.relative_to(RECORDINGS).parts[:3]))
def test_looking_after_every_line_gives_what_reading_at_once_gives(log):
    growing = Path(log.name)
    growing.touch()
    follower, compared = followed(growing), 0
    for line in log.read_bytes().splitlines(True):
        with growing.open("ab") as file:
            file.write(line)
        if sessions := follower.poll():
            at_once = followed(growing).poll()
            # Equal sessions have equal reports, which take much longer to make.
            are_equal = msgpack.encode(sessions) == msgpack.encode(at_once)
            assert are_equal or report_of(sessions) == report_of(at_once)
            compared += 1
    assert compared


def test_only_new_bytes_are_read_and_half_a_line_waits():
    log = log_of("claude-code-2.1.358/retry_status")
    data, growing = log.read_bytes(), Path("growing.jsonl")
    growing.touch()
    follower, sessions = followed(growing), []
    for start in range(0, len(data), 997):
        # Bytes that were read are spoiled, so reading them again would show.
        growing.write_bytes(
            (b"x" * start if sessions else data[:start]) + data[start : start + 997]
        )
        sessions = follower.poll() or sessions
        assert not any(session.damage for session in sessions)
    assert report_of(sessions)[0]["timing"] == session_of(log)["timing"]


def test_a_rotation_is_waited_out_and_a_longer_file_in_its_place_starts_anew():
    log = pi.run("log.jsonl")
    follower = followed(log)
    assert follower.poll()
    log.unlink()
    assert (follower.was_replaced(), follower.poll()) == (False, [])
    shutil.copy(BAKERY, log)
    assert follower.was_replaced()
    follower.restart()
    assert [len(session.requests) for session in follower.poll()] == [31]


def test_a_new_line_yields_only_the_rows_that_it_changed():
    log = Path("long.jsonl")
    *earlier, reply, result = pi_lines(50)
    log.write_bytes(b"".join([*earlier, reply]))
    follower, tracker = followed(log), ChangeTracker()
    assert len(tracker.changes(follower.poll()[0]).threads[0].requests) == 50
    log.write_bytes(b"".join([*earlier, reply, result]))
    (changes,) = tracker.changes(follower.poll()[0]).threads
    assert (list(changes.requests), list(changes.calls)) == ([], [50])
