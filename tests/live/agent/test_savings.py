"""A scripted run before and after following a remedy saves what the finding said."""

from pathlib import Path

import pytest

DONE = {"text": "Done"}


def saving(before, after, code, key):
    (finding,) = (found for found in before.json["findings"] if found["code"] == code)
    assert code not in [found["code"] for found in after.json["findings"]]
    section, figure = ("timing", "wallMs") if key == "savesMs" else ("usage", "costUsd")
    return finding[key], before.json[section][figure] - after.json[section][figure]


def test_reads_in_one_reply_save_the_waits(run):
    reads = [{"name": "read", "input": {"path": f"{n}.txt"}} for n in range(6)]
    for number in range(6):
        Path(f"work/{number}.txt").write_text(str(number))
    wait = {"firstTokenMs": 400, "durationMs": 400}
    before = run([*({"toolCalls": [call], **wait} for call in reads), DONE])
    said, saved = saving(
        before, run([{"toolCalls": reads, **wait}, DONE]), "round-trips", "savesMs"
    )
    assert said == pytest.approx(saved, rel=0.2)


def test_a_request_that_does_not_fail_saves_the_attempt_and_the_backoff(run):
    before = run([{"status": 529, "firstTokenMs": 1200, "retryAfterMs": 800}, DONE])
    said, saved = saving(before, run([DONE]), "failed-requests", "savesMs")
    assert said == pytest.approx(saved, rel=0.2)


def test_a_trimmed_result_saves_its_tokens(run):
    def steps(chars):
        big = {"name": "bash", "input": {"command": f"seq 99999 | head -c {chars}"}}
        small = [{"name": "bash", "input": {"command": f"echo {n}"}} for n in range(8)]
        return [*({"toolCalls": [call]} for call in (big, *small)), DONE]

    before, after = (run(steps(chars), "--max-output", "100k") for chars in (60_000, 5_000))
    said, saved = saving(before, after, "context-bloat", "savesUsd")
    assert said == pytest.approx(saved, rel=0.2)


def test_redact_removes_the_conversation_from_a_run(run):
    ran = run(
        [{"toolCalls": [{"name": "bash", "input": {"command": "cat zebra"}}]}, {"text": "zebra"}],
        "--redact",
        "--follow-up",
        "zebra",
        "-o",
        "run.html",
    )
    assert ran.json["toolEvents"][0]["command"] == "cat"
    assert "zebra" not in ran.out + Path("run.html").read_text()
