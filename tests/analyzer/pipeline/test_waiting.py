"""Telling a wait for a person from work. Times are in seconds."""

import pytest

from tests.builders import claude, column, pi, read, session_of, stamp, write

HOUR = 3600


def s(seconds):
    return round(seconds * 1000)


def call(at, id, name="Bash", reply="m1", **arguments):
    return claude.block(s(at), reply, claude.call(id, name, **arguments), "tool_use")


def result(at, id, *text, **fields):
    return claude.result(s(at), id, *text, **fields)


def done(at):
    return claude.block(s(at), f"done-{at}", "Done", "end_turn")


def clock(at, active):
    return claude.record("system", s(at), subtype="turn_duration", durationMs=s(active))


def progress(at, id, **data):
    return claude.record("progress", s(at), parentToolUseID=id, data=data)


def one_call(took, name="Bash", mode="default", between=(), after=(), **arguments):
    """A turn of 2 s of model time, the call, and 2 s more."""
    return (
        claude.prompt(0, permissionMode=mode),
        call(2, "a", name, **arguments),
        *between,
        result(2 + took, "a"),
        done(4 + took),
        *after,
    )


def seconds_of(session):
    return session["timing"]["toolWallMs"] / 1000, session["breakdown"]["userMs"] / 1000


@pytest.mark.parametrize(
    "evidence",
    [
        {"timeout": s(1800)},
        {"timeout": "1800000"},
        {"mode": "bypassPermissions"},
        {"after": [clock(1204, 1204)]},
        {"between": [progress(1201, "a", type="bash_progress", elapsedTimeSeconds=1199)]},
        {},
    ],
)
def test_a_build_that_ran_for_twenty_minutes_stays_tool_time(evidence):
    assert seconds_of(read(*one_call(1200, command="cargo build", **evidence))) == (1200, 0)


@pytest.mark.parametrize(
    "name, arguments",
    [
        ("Bash", {"command": "git add -A && git status"}),
        ("Bash", {"command": "./deploy.sh"}),
        ("Bash", {"command": "make", "timeout": s(60)}),
        ("Write", {"file_path": "a"}),
        ("Grep", {"pattern": "a"}),
        ("WebFetch", {"url": "a"}),
    ],
)
def test_a_call_that_cannot_have_run_so_long_was_waiting(name, arguments):
    session = read(*one_call(900, name, **arguments))
    tools, user = seconds_of(session)
    assert tools <= 1 and tools + user == 900
    assert session["toolEvents"][0]["precision"] == "inferred"
    assert session["turns"][0]["activeMs"] == s(4 + tools)
    has_rule = name in ("Write", "WebFetch") or "git add" in arguments.get("command", "")
    assert ("permission-wait" in column(session["findings"], "code")) == has_rule


@pytest.mark.parametrize("command", ['echo "$(./slow)"', "tail -f log", "while true; do ls; done"])
def test_a_quick_program_that_can_run_for_long_is_left_alone(command):
    assert seconds_of(read(*one_call(100, command=command))) == (100, 0)


def test_a_command_that_timed_out_ran_for_its_whole_timeout():
    session = read(
        claude.prompt(0),
        call(2, "a", command="make", timeout=s(300)),
        result(HOUR + 2, "a", "Command timed out after 5m 0s", error=True),
    )
    assert seconds_of(session) == (300, HOUR - 300)


@pytest.mark.parametrize(
    "took, text, arguments, ran",
    [
        (303, "ok", {"timeout": s(300)}, 300),
        (HOUR, "Command running in background with ID: b1", {}, 120),
        (HOUR, "Command timed out after 2m 0s", {}, 120),
    ],
)
def test_a_command_that_reached_its_timeout_ran_until_then(took, text, arguments, ran):
    session = read(
        claude.prompt(0), call(2, "a", command="./job", **arguments), result(took + 2, "a", text)
    )
    assert session["timing"]["toolWallMs"] == s(ran)


def test_a_gate_fails_on_a_command_that_the_clock_shows_to_have_reached_its_timeout(cli):
    log = write(*one_call(302, command="./job", timeout=s(300), after=[clock(306, 306)]))
    assert cli("check", log, "--max", "tool-time=60s").code == 1


def edits(*seconds):
    records = [claude.prompt(0)]
    for number, took in enumerate(seconds):
        records += [
            call(100 * number + 2, f"e{number}", "Edit", f"r{number}"),
            result(100 * number + 2 + took, f"e{number}"),
        ]
    return read(*records)


def test_edits_that_all_take_the_same_seconds_wait_for_a_timer_and_not_for_a_person():
    assert seconds_of(edits(5, 5.1, 5, 45)) == (20.1, 40)


def test_a_slow_tool_is_not_shortened_for_the_fetch_beside_it():
    session = read(
        claude.prompt(0),
        call(2, "a", "mcp__db__query"),
        call(2, "b", "WebFetch"),
        result(202, "a"),
        result(202, "b"),
    )
    assert session["toolEvents"][0]["durationMs"] == s(200)
    assert session["breakdown"]["userMs"] == 0


@pytest.mark.parametrize("after, waited", [([], 0), ([clock(146, 47.1)], 98.9)])
def test_an_edit_does_not_run_while_its_reply_still_streams(after, waited):
    session = read(
        claude.prompt(0),
        call(2, "a", "Write"),
        call(42, "b", "Write"),
        result(42.1, "a"),
        result(42.2, "b"),
        call(44, "c", reply="m2", command="./job"),
        result(144, "c"),
        done(146),
        *after,
    )
    assert column(session["toolEvents"], "durationMs") == [100, 100, s(100 - waited)]
    assert session["timing"]["activeMs"] == s(146 - waited)
    assert session["toolEvents"][0]["startedAtMs"] == s(42)
    assert session["bounds"]["toolWallAtMostMs"] == s(100.2 - waited)


def test_the_clocks_wait_is_not_placed_in_a_reply_that_still_streams():
    session = read(
        claude.prompt(0),
        call(2, "a", command="./first"),
        call(62, "b", command="./second"),
        result(122, "a"),
        result(123, "b"),
        done(125),
        clock(125, 75),
    )
    assert session["timing"]["activeMs"] == s(75)


def test_a_headless_run_waits_for_nobody():
    records = one_call(100, command="git status")
    assert seconds_of(read(*(r | {"entrypoint": "sdk-cli"} for r in records))) == (100, 0)


def test_a_command_without_progress_was_short_where_others_show_theirs():
    session = read(
        *one_call(5, command="make", between=[progress(6, "a", elapsedTimeSeconds=4)]),
        claude.prompt(s(9)),
        call(10, "b", reply="m2", command="make check"),
        result(110, "b"),
    )
    assert column(session["toolEvents"], "durationMs") == [s(5), s(1)]


@pytest.mark.parametrize("pushes, tool_seconds", [((60, 2), 2 + 2), ((60, 50), 60 + 50)])
def test_git_is_taken_to_wait_only_if_it_is_not_slow_every_time(pushes, tool_seconds):
    records = list(one_call(30, "Edit"))
    for number, took in enumerate(pushes, 1):
        records += [
            call(100 * number, f"p{number}", reply=f"r{number}", command="git push"),
            result(100 * number + took, f"p{number}"),
        ]
    assert read(*records)["commands"]["git push"]["totalMs"] == s(tool_seconds)


def test_the_clock_takes_its_wait_from_the_call_that_cannot_have_run_so_long():
    session = read(
        claude.prompt(0),
        call(2, "a", command="make", timeout=s(600)),
        result(302, "a"),
        call(304, "b", "Edit", reply="m2"),
        result(404, "b"),
        done(406),
        clock(406, 306.1),
    )
    assert column(session["toolEvents"], "durationMs") == [s(300), 100]
    assert session["bounds"]["activeAtLeastMs"] == session["bounds"]["activeAtMostMs"] == s(306.1)


def test_a_clock_that_began_before_its_turn_is_no_evidence():
    session = read(*one_call(HOUR, "Edit", after=[clock(HOUR + 4, 5 * HOUR)]))
    assert session["timing"]["activeMs"] == s(4.1)


def test_a_command_starts_when_the_one_ahead_of_it_ends():
    session = read(
        claude.prompt(0),
        call(2, "a", command="make"),
        call(3, "b", command="pytest"),
        result(92, "a"),
        result(97, "b"),
    )
    assert column(session["toolEvents"], "durationMs") == [s(90), s(5)]


def step(at, block):
    return progress(at, "a", type="agent_progress", message={"message": {"content": [block]}})


def test_a_wait_inside_a_subagent_is_no_part_of_its_time(cli):
    steps = [
        step(12, claude.call("x", "Edit")),
        step(HOUR + 12.1, {"type": "tool_result", "tool_use_id": "x"}),
    ]
    log = write(*one_call(HOUR + 30, "Task", between=steps))
    session = session_of(log)
    assert seconds_of(session) == (30, HOUR)
    assert session["toolEvents"][0]["endedAtMs"] == s(HOUR + 32)
    assert cli("export", log, "--to", "otlp", "--out", "out.jsonl").code == 0
    again = session_of("out.jsonl")
    assert again["breakdown"] == session["breakdown"]
    assert again["bounds"]["activeAtMostMs"] == session["bounds"]["activeAtMostMs"]


def test_a_wait_in_a_subagents_own_log_reaches_its_parent_and_is_found_once():
    own = [
        claude.prompt(s(2)),
        call(12, "x", "Edit", "s1"),
        result(HOUR + 12.1, "x"),
        done(HOUR + 32),
    ]
    write(*(r | {"isSidechain": True, "agentId": "z"} for r in own), name="agent-z.jsonl")
    session = read(*one_call(HOUR + 30, "Task"))
    assert seconds_of(session) == (30, HOUR)
    assert session["findings"] == []
    assert column(session["subagents"][0]["findings"], "code") == ["permission-wait"]


def test_a_subagent_of_which_nothing_shows_did_not_run_overnight():
    assert seconds_of(read(*one_call(20 * HOUR, "Task"))) == (120, 20 * HOUR - 120)
    assert seconds_of(read(*one_call(1500, "Task"))) == (1500, 0)


def test_a_read_in_a_batch_does_not_take_on_the_time_of_the_build_beside_it():
    session = read(
        pi.header(),
        pi.prompt(0),
        pi.reply(0, s(1), pi.call("a", command="make"), pi.call("b", "read", path="a")),
        pi.result(s(1201), "a"),
        pi.result(s(1201), "b"),
    )
    assert column(session["toolEvents"], "durationMs") == [s(1200), 100]
    assert session["breakdown"]["userMs"] == 0


def test_calls_that_share_one_end_share_their_time():
    ended = {"name": "run_shell_command", "status": "success", "timestamp": stamp(s(91))}
    calls = [ended | {"id": id, "args": {"command": "pytest"}} for id in "ab"]
    session = read(
        {"sessionId": "g", "projectHash": "p", "startTime": stamp(0)},
        {"id": "1", "type": "user", "timestamp": stamp(0), "content": "Go"},
        {"type": "gemini", "timestamp": stamp(s(1)), "tokens": {"input": 9}, "toolCalls": calls},
    )
    assert session["commands"]["pytest"]["totalMs"] == s(90)


@pytest.mark.parametrize(
    "budget, code",
    [
        ("tool-time=301s", 0),
        ("tool-time=10s", 3),
        ("tool-time:Bash=301s", 0),
        ("tool-time:Bash=10s", 3),
        ("command-time:make=10s", 3),
        ("command-time:pytest=10s", 3),
        ("p50:tool-time=10s", 3),
        ("active-time=305s", 0),
        ("active-time=10s", 3),
        ("active-time=3s", 1),
    ],
)
def test_a_gate_passes_only_on_the_most_and_fails_only_on_the_least(cli, budget, code):
    log = write(*one_call(HOUR, command="make && pytest", timeout=s(300)))
    assert cli("check", log, "--max", budget).code == code


def test_active_time_does_not_fail_on_a_call_that_may_have_been_waiting(cli):
    assert cli("check", write(*one_call(90, command="make")), "--max", "active-time=10s").code == 3


def test_a_comparison_does_not_pass_on_an_estimate(cli):
    base = write(*one_call(1, command="./job"), name="base.jsonl")
    new = write(*one_call(900, command="./job"), name="new.jsonl")
    assert cli("compare", base, new, "--fail-on", "tool-time=+10%").code == 3


def test_a_comparison_does_not_fail_on_an_estimate(cli):
    for side, took, mode in (("base", 900, "default"), ("new", 60, "bypassPermissions")):
        for number in range(6):
            records = (
                claude.prompt(0, permissionMode=mode),
                call(2, "a", reply=f"m{number}", command="./job"),
                result(2 + took + number, "a"),
            )
            write(
                *(r | {"sessionId": f"c{number}"} for r in records), name=f"{side}/{number}.jsonl"
            )
    assert cli("compare", "base", "new", "--fail-on", "tool-time=+10%").code == 3


def test_the_silence_after_a_reply_is_no_part_of_the_next_request():
    session = read(claude.prompt(0), done(2), done(6 * HOUR))
    assert column(session["requests"], "durationMs") == [s(2), None]
    assert session["timing"]["activeMs"] == s(2)


def test_a_report_from_before_these_fields_still_opens(cli):
    report = cli("report", write(*one_call(1)), "--format", "json").json
    session = report["sessions"][0]
    del session["hooks"], session["breakdown"]["hooksMs"], session["turns"][0]["activeMs"]
    for key in ("toolWallAtMostMs", "activeAtLeastMs", "activeAtMostMs"):
        del session["bounds"][key]
    saved = write(report, name="saved.json")
    assert cli("compare", saved, saved, "--fail-on", "active-time=+10%", "-o", "a.html").code == 0
