"""A scripted run before and after following a remedy saves what the finding said."""

from pathlib import Path

import pytest

from turnclock.analyzer.metrics.findings import calls

pytestmark = pytest.mark.usefixtures("any_saving_counts")
DONE = {"text": "Done"}


def saving(before, after, code, key, halves=False):
    (finding,) = (found for found in before.json["findings"] if found["code"] == code)
    left = [found[key] for found in after.json["findings"] if found["code"] == code]
    assert sum(left) < 0.6 * finding[key] if halves else left == []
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
    Path("work/build").write_text("seq -f %079g 750")
    Path("work/build").chmod(0o755)
    rest = [f"echo {n}" for n in range(8)]
    before = run(commands("./build", *rest), "--max-output", "100k")
    after = run(commands("./build | tail -n 60", "./build | grep 42", *rest))
    said, saved = saving(before, after, "context-bloat", "savesUsd")
    assert said == pytest.approx(saved, rel=0.2)


def commands(*lines, **timing):
    steps = ({"toolCalls": [{"name": "bash", "input": {"command": line}}]} for line in lines)
    return [*(step | timing for step in steps), DONE]


def test_a_shorter_system_prompt_saves_its_tokens(run):
    def with_system(tokens):
        Path("system.md").write_text("rule" * tokens)
        return run(commands("echo 1", "echo 2", "echo 3"), "--system", "system.md")

    before, after = with_system(65_000), with_system(45_000)
    said, saved = saving(before, after, "starting-prompt", "savesUsd", halves=True)
    assert said == pytest.approx(saved, rel=0.2)


def test_a_result_that_is_reused_saves_the_repeats(run):
    before, after = (run(commands(*["true"] * times, durationMs=400)) for times in (5, 1))
    said, saved = saving(before, after, "repeated-call", "savesMs")
    assert said == pytest.approx(saved, rel=0.2)


def test_half_the_work_saves_half_of_a_commands_time(run, monkeypatch):
    monkeypatch.setattr(calls, "_SLOW_RUN_MS", 500)
    before, after = (run(commands(f"sleep {seconds}")) for seconds in (2.4, 1.2))
    said, saved = saving(before, after, "slow-command", "savesMs", halves=True)
    assert said == pytest.approx(saved, rel=0.2)


def test_skipping_a_step_that_cannot_connect_saves_its_time(run):
    Path("work/sync").write_text("sleep 1.5; echo 'ssh: Connection timed out' >&2; exit 255")
    Path("work/sync").chmod(0o755)
    before, after = run(commands("echo 1", "./sync")), run(commands("echo 1"))
    said, saved = saving(before, after, "no-connection", "savesMs")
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
