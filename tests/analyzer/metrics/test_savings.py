import pytest

from tests.builders import T0, claude, pi, read, session_of, stamp, write

MODEL = "claude-sonnet-4-6"


def found(session, code):
    return [finding for finding in session["findings"] if finding["code"] == code]


@pytest.mark.parametrize(
    ("beside_ms", "saves"), [(1000, [30_000]), (40_000, [20_000]), (59_000, [])]
)
def test_a_command_saves_only_what_no_call_beside_it_took(beside_ms, saves):
    calls = pi.call("a", command="pytest"), pi.call("b", "fetch")
    session = read(
        pi.header(),
        pi.prompt(0),
        pi.reply(0, 100, pi.call("z", command="pytest")),
        pi.result(100, "z", 0),
        pi.reply(100, 200, *calls),
        pi.result(60_200, "a", 60_000),
        pi.result(60_200, "b", beside_ms),
        pi.reply(60_200, 60_300, "Done"),
    )
    assert [finding["savesMs"] for finding in found(session, "slow-command")] == saves


def cache_log(pauses, tool="Bash", prompts=False):
    """Each request after the first reads nothing from the cache."""
    rows, at = [claude.prompt(0)], 0
    for number, pause in enumerate([0, *pauses]):
        at += pause
        rows += [claude.prompt(at)] if prompts or pause else []
        usage = {"cache_creation_input_tokens": 100_000 if number else 20_000}
        block = claude.block(
            at + 100, f"m{number}", claude.call(f"c{number}", tool, n=number), "tool_use", usage
        )
        block["message"]["model"] = MODEL
        rows += [block, claude.result(at + 200, f"c{number}")]
        at += 200
    return read(*rows)


@pytest.mark.parametrize(
    ("log", "remedy"),
    [
        ({"pauses": [0], "tool": "ToolSearch"}, "ENABLE_TOOL_SEARCH=false"),
        ({"pauses": [600_000] * 3}, "ENABLE_PROMPT_CACHING_1H=1"),
        ({"pauses": [9 * 3_600_000] * 2}, "Start a new session"),
        ({"pauses": [0] * 4, "prompts": True}, "Each prompt changes"),
    ],
)
def test_a_lost_cache_gets_the_remedy_for_its_cause(log, remedy):
    session = cache_log(**log)
    (finding,) = found(session, "lost-cache")
    assert remedy in finding["remedy"]
    assert 0 < finding["savesUsd"] < session["usage"]["costUsd"]


def test_lost_tokens_are_priced_as_writes_less_reads():
    (finding,) = found(cache_log([0], "ToolSearch"), "lost-cache")
    assert finding["savesUsd"] == pytest.approx(20_000 * (3.75 - 0.30) / 1e6)


def test_heavy_reasoning_saves_half_of_its_time():
    usage = {"input": 10, "output": 4000, "reasoning": 3000}
    session = read(pi.header(), pi.prompt(0), pi.reply(0, 81_000, "Done", ttft=1000, usage=usage))
    (finding,) = found(session, "heavy-reasoning")
    assert (finding["ms"], finding["savesMs"]) == (60_000, 30_000)
    assert "--thinking" in finding["remedy"]


def test_a_wait_for_permission_is_saved_whole():
    session = read(
        claude.prompt(0),
        claude.block(1000, "m", claude.call("a", command="make test"), "tool_use"),
        {"type": "call-started", "toolUseId": "a", "timestamp": stamp(21_000)},
        claude.result(22_000, "a", permissionDecision={"source": "user_temporary"}),
        claude.block(23_000, "n", "Done", "end_turn"),
    )
    (finding,) = found(session, "permission-wait")
    assert finding["savesMs"] == 20_000
    assert "make test" in finding["message"]


def test_a_subagent_beside_a_slower_one_saves_no_time():
    calls = pi.call("a", "task"), pi.call("b", "task")
    results = pi.result(9000, "a", 8900), pi.result(9000, "b", 8900)
    main = write(
        pi.header(id="p"), pi.prompt(0), pi.reply(0, 100, *calls), *results, name=f"{T0}_p.jsonl"
    )
    for name, end in (("quick", 5000), ("slow", 9000)):
        rows = pi.prompt(100), pi.failure(100, 2100), pi.reply(2100, end, "Done")
        write(pi.header(100), *rows, name=f"{T0}_p/{name}.jsonl")
    saves = [
        found(below, "failed-requests")[0]["savesMs"] for below in session_of(main)["subagents"]
    ]
    assert saves == [0, 2000]
