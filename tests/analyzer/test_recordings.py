"""Every recording against its truth. The slack covers an agent's own overhead around a span."""

import pytest

import turnclock
from benchmarks import accuracy
from benchmarks.truth import TELEMETRY, Replay, recordings
from tests.builders import RECORDINGS, ROOT, column
from turnclock.analyzer.metrics.catalog import Figure
from turnclock.analyzer.model.report import threads

SLACK_MS, PER_SPAN_MS = 450, 100
STREAMS = [path for path in recordings() if (path / "stream.jsonl").exists()]


def name(path):
    return f"{path.parent.name}/{path.name}" + "+telemetry" * path.is_relative_to(TELEMETRY)


def is_honest(row, true_ms):
    error = (row["durationMs"] or 0) - true_ms
    return {
        "measured": abs(error) <= SLACK_MS,
        "inferred": abs(error) <= 2 * SLACK_MS,
        "upperBound": error >= -SLACK_MS,
        "unknown": row["durationMs"] is None,
    }[row["precision"]]


def test_no_recording_has_gone_missing():
    assert (len(recordings()), len(STREAMS), len(recordings(TELEMETRY))) == (185, 63, 34)


@pytest.mark.parametrize("recording", recordings() + recordings(TELEMETRY), ids=name)
def test_a_log_agrees_with_its_truth(recording):
    replay = Replay.of(recording)
    truth, sessions = replay.truth, replay.sessions
    true, below = truth.requests, [t for session in sessions for t in threads(session)[1:]]
    finished = [row for row, _ in replay.requests if row["stopReason"] not in ("error", "aborted")]
    pairs = {
        "requests": (replay.total("requests"), len(true)),
        "failedRequests": (replay.total("failedRequests"), column(true, "outcome").count("error")),
        "retriedRequests": (replay.total("retriedRequests"), truth.retried),
        "emptyStops": (replay.total("emptyStops"), sum(column(true, "empty"))),
        "subagentRequests": (
            sum(thread["timing"]["requests"] for thread in below),
            sum(r["in_log"] for r in truth.every("requests") if r["thread"].startswith("sub")),
        ),
        "peakContextTokens": (
            max(session["timing"]["peakContextTokens"] or 0 for session in sessions),
            max(request["context_tokens"] or 0 for request in true),
        ),
        "outputTokens": (
            sum(row["outputTokens"] or 0 for row in finished),
            sum(r["output_tokens"] or 0 for r in true if r["outcome"] == "ok"),
        ),
        "modelMs": (
            replay.total("modelMs"),
            pytest.approx(sum(column(true, "ms")), abs=SLACK_MS + PER_SPAN_MS * len(true)),
        ),
        "toolWallMs": (
            replay.total("toolWallMs"),
            pytest.approx(truth.tool_wall_ms, abs=SLACK_MS + PER_SPAN_MS * len(truth.tool_spans)),
        ),
        "requestPrecision": (
            [r for r, fact in replay.requests if not is_honest(r, fact["ms"])],
            [],
        ),
        "toolPrecision": ([row for row, ms in replay.stamped_calls if not is_honest(row, ms)], []),
    }
    for figure, (reported, expected) in pairs.items():
        assert truth.is_blind(figure) or reported == expected, figure
    for event, call in replay.calls:
        is_unknowable = truth.is_blind("outputChars") and event["outputChars"] is None
        if call["end_ms"] and call["output_chars"] is not None and not is_unknowable:
            assert event["outputChars"] == call["output_chars"] - (call.get("reminder_chars") or 0)
    if len(sessions) == 1 and (waits := truth.facts.get("waits")):
        waited = sum(wait["end_ms"] - wait["start_ms"] for wait in waits)
        assert sessions[0]["breakdown"]["userMs"] >= waited - SLACK_MS * len(waits)
    for thread in (*sessions, *below):
        parts, timing = thread["breakdown"], thread["timing"]
        assert sum(parts.values()) == timing["wallMs"]
        assert parts["modelMs"] + parts["bothMs"] == pytest.approx(
            timing["modelMs"] or 0, abs=SLACK_MS
        )
        assert thread["warnings"] == []


@pytest.mark.parametrize("recording", recordings(), ids=name)
def test_a_count_that_falls_short_of_all_that_happened_is_under_a_blind_spot(recording):
    replay = Replay.of(recording)
    attempts = [r for r in replay.truth.every("requests") if r["thread"] == "main"]
    blind = {
        figure for s in replay.sessions for spot in s["blindSpots"] for figure in spot["figures"]
    }
    true = {
        "requests": len(attempts),
        "failedRequests": column(attempts, "outcome").count("error"),
        "emptyStops": sum(column(attempts, "empty")),
    }
    # A kill leaves no trace of the one request that was under way, except for the ending.
    if attempts[-1]["outcome"] == "aborted" and not attempts[-1]["in_log"]:
        assert replay.sessions[-1]["session"]["ending"] == "unfinished"
        true["requests"] -= 1
    short = {figure for figure, count in true.items() if replay.total(figure) < count}
    # pi 1.10 hides retries only when a setting tells it to, and its log does not show the setting.
    assert short <= blind or name(recording) == "pi-1.10.0/retry_hidden"


@pytest.mark.parametrize("recording", STREAMS, ids=name)
def test_a_stream_gives_true_figures_or_says_that_it_cannot(recording):
    replay = Replay.of(recording, "stream.jsonl")
    (session,) = replay.sessions
    timing, facts = session["timing"], replay.truth.facts
    attempts = [request for request in facts["requests"] if request["thread"] == "main"]
    blind = {figure for spot in session["blindSpots"] for figure in spot["figures"]}
    true = {
        "requests": len(attempts),
        "failedRequests": column(attempts, "outcome").count("error"),
        "emptyStops": sum(column(attempts, "empty")),
        "peakContextTokens": max(request["context_tokens"] or 0 for request in attempts),
    }
    assert session["session"]["format"].endswith("-stream")
    for figure, count in true.items():
        assert timing[figure] == count or (figure in blind and (timing[figure] or 0) < count), (
            figure
        )
    output = sum(r["output_tokens"] or 0 for r in attempts if r["outcome"] == "ok")
    if "totalTokens" not in blind and not session["compactions"]:
        assert session["usage"]["outputTokens"] == pytest.approx(output, abs=true["failedRequests"])
    if timing["wallMs"] is None:
        assert (timing["modelMs"], timing["toolWallMs"]) == (None, None)
        assert any("the log in" in spot["message"] for spot in session["blindSpots"])
    else:
        assert sum(session["breakdown"].values()) == timing["wallMs"]
        assert (
            all(is_honest(row, ms) for row, ms in replay.stamped_calls)
            or recording.name == "tool_during_stream"
        )


@pytest.mark.parametrize("recording", STREAMS, ids=name)
def test_a_stream_beside_its_log_counts_once(recording):
    assert Replay.of(recording, "").sessions == Replay.of(recording).sessions


def test_the_accuracy_page_has_the_current_figures():
    page = (ROOT / "docs" / "accuracy.md").read_text()
    assert all(table in page for table in accuracy.tables())


@pytest.mark.parametrize(
    "stream", sorted(RECORDINGS.glob("*/*/stream.jsonl")), ids=lambda p: "/".join(p.parts[-3:-1])
)
def test_a_stream_that_shows_less_than_its_saved_log_says_so(stream):
    streamed, saved = (turnclock.analyze(p)["sessions"] for p in (stream, stream.parent / "logs"))
    for name in (
        "tokens",
        "peak-context",
        "tool-calls",
        "tool-errors",
        "empty-stops",
        "model-time",
    ):
        figure = Figure.named(name)
        ours, theirs = ([figure.read(s) for s in side] for side in (streamed, saved))
        if None not in ours and not any(map(figure.blind_spots, streamed)):
            slack = 0.9 if name == "model-time" else 1
            assert sum(ours) >= slack * sum(filter(None, theirs)), name
