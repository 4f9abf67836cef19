import random
import re
import shlex
from pathlib import Path

import jsonschema
import pytest

from tests.builders import RECORDINGS, claude, codex, column, pi, recorded, write
from turnclock.analyzer.verdicts.compare import alignment

CALLS = [
    *(("bash", {"command": f"make task{n}"}) for n in range(40)),
    *((tool, {"path": f"{n}.py"}) for tool in ("read", "edit") for n in range(20)),
]


def run(name, steps, cwd="/app", model_ms=1000):
    """A step is a tool, its arguments and its time, and perhaps that it failed."""
    records, now = [pi.header(cwd=cwd), pi.prompt(0)], 0
    for number, (tool, arguments, ms, *failed) in enumerate(steps):
        records.append(
            pi.reply(now, now := now + model_ms, pi.call(f"c{number}", tool, **arguments))
        )
        records.append(pi.result(now := now + ms, f"c{number}", ms, isError=bool(failed)))
    return write(*records, pi.reply(now, now + model_ms, "Done"), name=name)


def shell(command, ms=100, *failed):
    return "bash", {"command": command}, ms, *failed


def diff(cli, *arguments):
    return cli("compare", *arguments, "--format", "json").json


def changes(result):
    """Each change with the numbers of its step in both runs, from 0."""
    return {
        (pair["change"], *(pair[side] and pair[side]["request"] - 1 for side in ("base", "new")))
        for pair in result["steps"]
        if pair["change"] != "same"
    }


BEFORE = [("read", {"path": "a.py"}, 50), ("edit", {"path": "a.py"}, 50), shell("make test", 5900)]
AFTER = [
    *(BEFORE[0], shell("cat notes.txt", 50, "failed"), BEFORE[1]),
    *(shell("make test", 2950), shell("make install", 8000), BEFORE[2]),
]


def test_two_single_runs_are_told_apart_by_their_steps_and_without_statistics(cli):
    ran = cli("compare", run("a.jsonl", BEFORE), run("b.jsonl", AFTER), "-o", "diff.md")
    assert (
        "b took 24.0s, 14.0s more than a: +9.0s from adding make install, +4.0s from adding make "
        "test and +1.1s from adding cat (failed). They first differ after 1 step" in ran.words
    )
    assert re.search(r"added +cat \(failed\) +1.1s +\+1.1s +\+1.0k +5 +cat notes.txt", ran.out)
    assert "2 steps alike" in ran.out and not re.search("too few|median|⚪", ran.out)
    assert "make install" in (posted := Path("diff.md").read_text()) and "notes.txt" not in posted
    result = diff(cli, "a.jsonl", "b.jsonl")
    jsonschema.validate(result, cli("schema", "compare").json)
    assert result["firstDivergence"] == 1 and result["cases"] and "notes.txt" not in str(result)


@pytest.mark.parametrize("seed", range(25))
def test_the_diff_names_exactly_the_steps_that_were_inserted_dropped_moved_and_slowed(cli, seed):
    chance = random.Random(seed)
    pool = [(*call, chance.randrange(50, 5000)) for call in chance.sample(CALLS, len(CALLS))]
    base, spare = pool[:60], pool[60:]
    # The edits lie apart, since two that touch can be told in more than one way.
    places = chance.sample(range(0, 60, 5), 8)
    inserted, dropped, slowed, (moved, target) = (places[n : n + 2] for n in range(0, 8, 2))
    new, expected = [], {("moved", moved, None), *(("dropped", index, None) for index in dropped)}
    for index, (tool, arguments, ms) in enumerate(base):
        if index in (*inserted, target):
            expected.add(("moved" if index == target else "added", None, len(new)))
            new.append(base[moved] if index == target else spare.pop())
        if index in slowed:
            expected.add(("slower", index, len(new)))
        if index not in (*dropped, moved):
            new.append((tool, arguments, ms + 3000 * (index in slowed) + chance.randrange(40)))
    result = diff(cli, run("a.jsonl", base), run("b.jsonl", new))
    assert changes(result) == expected
    assert result["firstDivergence"] == min(*inserted, *dropped, moved, target)
    assert sum(column(result["steps"], "deltaMs")) == sum(
        sign * (1000 + step[2]) for sign, steps in ((1, new), (-1, base)) for step in steps
    )


@pytest.mark.parametrize("seed", range(5))
def test_among_steps_that_look_alike_the_times_show_which_were_added(cli, seed):
    chance = random.Random(seed)
    new = [shell("make test", ms) for ms in chance.sample(range(100, 50_000, 100), 100)]
    added = chance.sample(range(100), 4)
    base = [step for index, step in enumerate(new) if index not in added]
    result = diff(cli, run("a.jsonl", base), run("b.jsonl", new))
    assert changes(result) == {("added", None, index) for index in added}


def test_the_choice_among_equal_steps_never_costs_a_match(monkeypatch):
    chance = random.Random(1)
    for _ in range(300):
        base, new = (
            [(chance.randrange(3), chance.randrange(9)) for _ in range(chance.randrange(12))]
            for _ in range(2)
        )
        closest = alignment.matches(base, new)
        with monkeypatch.context() as patch:
            patch.setattr(alignment, "_MOST_CELLS", 0)
            plain = alignment.matches(base, new)
        gaps = [sum(abs(base[i][1] - new[j][1]) for i, j in pairs) for pairs in (closest, plain)]
        assert len(closest) == len(plain) and gaps[0] <= gaps[1]
        assert all(base[i][0] == new[j][0] for i, j in closest)
        assert all(list(side) == sorted(set(side)) for side in zip(*closest, strict=True))


def test_a_command_with_other_arguments_or_another_outcome_is_changed(cli):
    base = [shell("pytest a.py"), shell("make x"), ("read", {"path": "a.py"}, 9)]
    new = [shell("pytest b.py"), shell("make x", 100, "failed"), ("read", {"path": "b.py"}, 9)]
    assert changes(diff(cli, run("a.jsonl", base), run("b.jsonl", new))) == {
        *(("changed", 0, 0), ("changed", 1, 1), ("dropped", 2, None), ("added", None, 2))
    }


def test_a_slower_model_is_not_blamed_on_the_commands(cli):
    out = cli("compare", run("a.jsonl", BEFORE), run("b.jsonl", BEFORE, model_ms=3000)).words
    assert "8.0s more than a: +8.0s from the model's time in the steps that match." in out
    assert "the same 4 steps" in out and "slower (model) make test" in out


def test_steps_match_across_agents_and_working_folders(cli):
    calls = [("Read", {"file_path": "/b/a.py"}), ("Edit", {"file_path": "/b/a.py"})]
    records = [claude.prompt(0, cwd="/b")]
    for n, (tool, arguments) in enumerate([*calls, ("Bash", {"command": "cd /b && make test"})]):
        records.append(
            claude.block(2000 * n + 1000, f"m{n}", claude.call(f"c{n}", tool, **arguments))
        )
        records.append(claude.result(2000 * n + 2000, f"c{n}"))
    write(*records, claude.block(7000, "end", "Done", "end_turn"), name="claude.jsonl")
    assert diff(cli, run("pi.jsonl", BEFORE), "claude.jsonl")["firstDivergence"] is None
    patch = codex.item(1000, "custom_tool_call", name="apply_patch", call_id="a", input="patch")
    arguments = '{"command": ["bash", "-lc", "make test"]}'
    test = codex.item(3000, "function_call", name="shell", call_id="b", arguments=arguments)
    write(
        *(codex.meta(0, "0.77.0"), codex.event(0, "user_message", message="Go")),
        *(
            patch,
            codex.count(1000, 9, 9),
            codex.item(2000, "custom_tool_call_output", call_id="a", output=""),
        ),
        *(
            test,
            codex.count(3000, 18, 9),
            codex.item(4000, "function_call_output", call_id="b", output=""),
        ),
        *(codex.said(5000), codex.count(5000, 27, 9)),
        name="codex.jsonl",
    )
    steps = diff(cli, "claude.jsonl", "codex.jsonl")["steps"]
    assert column(steps, "change") == ["dropped", "changed", "same", "same"]


@pytest.mark.parametrize("scenario", ["compaction", "subagents", "retry_status", "resume"])
def test_the_deltas_of_real_agents_runs_sum_to_the_difference(cli, scenario):
    base = recorded("pi-1.10.0/parallel")
    (before,) = cli("report", base, "--format", "json").json["sessions"]
    for logs in RECORDINGS.glob(f"*/{scenario}/logs"):
        sessions = cli("report", logs, "--format", "json").json["sessions"]
        result = diff(cli, base, logs, "--last")
        after = max(sessions, key=lambda session: session["session"]["startedAt"])
        ms = after["timing"]["activeMs"] - before["timing"]["activeMs"]
        tokens = after["withSubagents"]["totalTokens"] - before["withSubagents"]["totalTokens"]
        assert sum(column(result["steps"], "deltaMs")) == ms
        parts = column([*result["steps"], result["outsideSteps"]], "deltaTokens")
        assert sum(filter(None, parts)) == tokens
        assert all(pair["new"]["activeMs"] >= 0 for pair in result["steps"] if pair["new"])


def test_a_wait_for_the_person_is_in_no_step(cli):
    for name, pause in (("a.jsonl", 5000), ("b.jsonl", 900_000)):
        turns = [(pi.prompt(at), pi.reply(at + 300, at + 1000, "Done")) for at in (0, pause)]
        write(pi.header(), *turns[0], *turns[1], name=name)
    steps = diff(cli, "a.jsonl", "b.jsonl")["steps"]
    assert [(pair["new"]["activeMs"], pair["deltaMs"]) for pair in steps] == [(1000, 0)] * 2


def test_it_takes_ids_and_saved_and_archived_runs(cli):
    folder = Path.home() / ".pi/agent/sessions"
    logs = [run(folder / "a.jsonl", BEFORE), run(folder / "b.jsonl", AFTER)]
    for log, name in zip(logs, ("first-11", "second-22"), strict=True):
        log.write_text(re.sub(r'"id": "s[\d-]+"', f'"id": "{name}"', log.read_text()))
    expected = changes(diff(cli, *logs))
    cli("report", logs[0], "-o", "a.json")
    assert changes(diff(cli, "a.json", logs[1])) == expected
    assert changes(diff(cli, "first-11", "second-22", folder)) == expected
    assert changes(diff(cli, "first-11", "second-22")) == expected
    logs[0].unlink()
    assert changes(diff(cli, "first-11", logs[1])) == expected
    assert cli("compare", logs[1], logs[1], folder).code == 2


def test_redacting_changes_the_names_and_not_which_steps_match(cli):
    steps = [("read", {"path": f"{name}.py"}, 50) for name in "abc"]
    logs = run("a.jsonl", steps), run("b.jsonl", [*steps[1:], shell("./secret.sh now")])
    assert changes(diff(cli, *logs, "--redact")) == {("dropped", 0, None), ("added", None, 2)}
    out = cli("compare", *logs, "--redact", "-o", "page.html").out + Path("page.html").read_text()
    assert "secret" not in out and "a.py" not in out


def test_a_run_that_failed_early_does_not_look_like_a_win(cli):
    ran = cli("compare", pi.run("a.jsonl"), pi.run("b.jsonl", ms=1, stop="error"))
    assert "Only b failed (ended in an error)" in ran.out


def test_a_gate_on_single_runs_stays_inconclusive(cli):
    ran = cli("compare", run("a.jsonl", BEFORE), run("b.jsonl", AFTER), "--fail-on", "tokens=+10%")
    assert ran.code == 3 and "make install" in ran.out and "4 runs a side" in ran.out


def test_very_different_runs_show_their_largest_changes_and_still_sum(cli):
    new = [shell(f"make task{n}", 1000 * n) for n in range(40)]
    out = cli("compare", run("a.jsonl", []), run("b.jsonl", new)).out
    assert "mostly different work" in out and out.count("\nadded") == 15
    assert re.search(r"25 smaller changes +5m50s +\+5m50s", out)


def test_the_page_has_both_runs_on_one_scale(cli):
    cli("compare", run("a.jsonl", BEFORE), run("b.jsonl", AFTER), "-o", "page.html")
    tracks = re.findall(
        r'<div class="steps" data-row>(.*?)</div>', Path("page.html").read_text(), re.DOTALL
    )
    widths = [sum(map(float, re.findall(r"width:([\d.]+)%", track))) for track in tracks]
    assert widths == pytest.approx([100 * 10 / 24, 100], abs=0.01)


@pytest.mark.parametrize("is_saved", [False, True])
def test_sets_of_runs_name_the_commands_and_offer_the_median_runs(cli, is_saved):
    for number in (2, 0, 1):
        run(f"a/{number}.jsonl", [*BEFORE, shell("git status", 100 * number)])
        run(f"my b/{number}.jsonl", [*AFTER, shell("git status", 100 * number)])
    cli("report", "a", "-o", "a.json")
    if is_saved:
        run("a/1.jsonl", [])
    out = cli("compare", "a.json" if is_saved else "a", "my b").out
    assert re.search(r"By command +make install \+8.0s, make test \+3.0s", out)
    offer = shlex.split(re.search("Median runs, by step +turnclock (.*)", out)[1])
    assert offer[1:] == ["a/1.jsonl", "my b/1.jsonl"] or is_saved
    assert "14.0s more than" in cli(*offer).out


def test_commands_that_were_numbered_in_separate_reports_are_not_compared(cli):
    for side, script in (("a", "./one.sh"), ("b", "./other.sh")):
        for number in range(2):
            run(f"{side}/{number}.jsonl", [shell(script, 1000 if side == "a" else 9000)])
        cli("report", side, "--summary", "--redact", "-o", f"{side}.json")
    out = cli("compare", "a.json", "b.json").out
    assert "bash +8.0s" in out and "unnamed" not in out and "Median runs" not in out


def test_tokens_that_a_log_shows_only_in_part_give_no_difference(cli):
    steps = (pi.reply(0, 1, pi.call("a"), usage=None), pi.result(2, "a", 1), pi.reply(2, 3, "Done"))
    out = cli("compare", pi.run("a.jsonl"), write(pi.header(), pi.prompt(0), *steps)).out
    assert "cannot be compared in full" in out and re.search(r"Tokens +1.0k → ≥1.0k\n", out)


def test_a_large_change_in_tokens_is_said_beside_that_in_time(cli):
    logs = (recorded(f"claude-code-2.1.358/{name}") for name in ("sequential", "compaction"))
    assert re.search(r"new used \S+ more tokens", cli("compare", *logs).out)
