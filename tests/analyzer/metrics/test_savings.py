"""What findings promise, against the same work played again with the remedy followed."""

import pytest

from tests.builders import T0, codex, pi, read, session_of, write
from tests.work import MINUTE, READ, WRITE, Work, cost, found


def assert_saves_as_promised(code, before, after):
    (finding,) = found(before, code)
    assert finding["savesUsd"] == pytest.approx(cost(before) - cost(after), rel=0.02)
    return finding


@pytest.mark.parametrize(
    ("beside_ms", "saves"), [(4000, [120_000]), (160_000, [80_000]), (236_000, [])]
)
def test_a_command_saves_only_what_no_call_beside_it_took(beside_ms, saves):
    calls = pi.call("a", command="pytest"), pi.call("b", "fetch")
    session = read(
        pi.header(),
        pi.prompt(0),
        pi.reply(0, 200, *calls),
        pi.result(240_200, "a", 240_000),
        pi.result(240_200, "b", beside_ms),
        pi.reply(240_200, 240_300, "Done"),
    )
    assert [finding["savesMs"] for finding in found(session, "slow-command")] == saves


@pytest.mark.parametrize(
    ("command", "advice"),
    [
        ("npm test", "test only what changed"),
        ("git add . && git commit -m x", "pre-commit hook"),
        ("sleep 200", "wait for the event"),
        ("./jobs wait 7", None),
        ("gh run watch", None),
    ],
)
def test_a_slow_command_gets_the_remedy_for_its_kind_and_mere_waiting_gets_none(command, advice):
    session = Work().prompt().call("Bash", ms=200_000, command=command).reply().read()
    remedies = [finding["remedy"] for finding in found(session, "slow-command")]
    assert [advice in remedy for remedy in remedies] == ([True] if advice else [])


def test_a_description_that_speaks_of_waiting_does_not_hide_a_slow_command():
    work = Work().prompt().call("Bash", ms=200_000, command="make test", description="Test wait")
    assert len(found(work.reply().read(), "slow-command")) == 1


def test_commands_that_cannot_connect_are_one_finding_and_no_slow_command():
    work = Work().prompt()
    for command in ("git push", "git push", "./sync"):
        work.call("Bash", ms=75_000, command=command)
        error = {"content": "ssh: connect to host port 22: Operation timed out", "is_error": True}
        work.records[-1]["message"]["content"][0] |= error
    (finding,) = work.reply().read()["findings"]
    assert (finding["code"], finding["savesMs"]) == ("no-connection", 225_000)
    assert "most often git push" in finding["message"]


@pytest.mark.usefixtures("any_saving_counts")
def test_searches_in_a_row_and_repeated_sleeps_are_no_waste():
    searching, reading = Work().prompt(), Work().prompt().calls(6, "Read")
    for number in range(6):
        searching.call("Grep", pattern=f"a{number}")
    assert found(reading.reply().read(), "round-trips") != []
    assert found(searching.reply().read(), "round-trips") == []
    sleeping = Work().prompt().calls(6, "Bash", command="sleep 1")
    for record in sleeping.records[3::3]:
        record["message"]["content"][0]["content"] = ""
    assert found(sleeping.reply().read(), "repeated-call") == []


def with_pauses(*pauses, **options):
    work = Work(**options).prompt().calls(4, tokens=15_000).reply()
    for pause in pauses:
        work.prompt(pause).call().reply()
    return work


def test_a_longer_cache_lifetime_saves_the_rewrites_less_its_dearer_writes():
    before, after = (
        with_pauses(*[10 * MINUTE] * 3, lifetime=minutes * MINUTE).read() for minutes in (5, 60)
    )
    assert "promptCacheTtl" in assert_saves_as_promised("lost-cache", before, after)["remedy"]


def test_a_pause_is_quoted_for_the_line_that_is_cited():
    work = with_pauses(49 * MINUTE).prompt().call(tokens=20_000).reply().prompt(8 * MINUTE).reply()
    (finding,) = found(work.read(), "lost-cache")
    assert ("8m00s" in finding["message"], finding["line"]) == (True, len(work.records))


def test_a_single_pause_is_named_by_its_length():
    (finding,) = found(
        with_pauses().call(tokens=200_000).reply().prompt(8 * MINUTE).reply().read(), "lost-cache"
    )
    assert finding["message"].endswith("in 1 request after a pause of 8m00s")


def test_a_new_session_after_a_break_saves_all_but_a_fresh_start():
    before = with_pauses().call(tokens=30_000).reply().prompt(600 * MINUTE).reply().read()
    first, fresh = (
        with_pauses().call(tokens=30_000).reply().read(),
        Work(20_000 + 15_000).prompt().reply().read(),
    )
    (finding,) = found(before, "lost-cache")
    assert finding["savesUsd"] == pytest.approx(cost(before) - cost(first) - cost(fresh), rel=0.02)
    assert "/clear" in finding["remedy"]


def test_loading_tools_at_the_start_saves_the_rewrite_less_carrying_them():
    before = Work(90_000).prompt().calls(5).call("ToolSearch", tokens=4000)
    before.cached = 0
    after = Work(93_900).prompt().calls(6)
    finding = assert_saves_as_promised("lost-cache", before.reply().read(), after.reply().read())
    assert "ENABLE_TOOL_SEARCH=false" in finding["remedy"]


def test_a_steady_system_prompt_saves_the_rewrites():
    before, after = with_pauses(), with_pauses(*[MINUTE] * 3)
    for _ in range(3):
        before.prompt(MINUTE).cached = 0
        before.call().reply()
    finding = assert_saves_as_promised("lost-cache", before.read(), after.read())
    assert finding["subject"] == "changing prompt"


def test_a_cache_that_was_lost_for_no_known_cause_is_spend_but_no_finding():
    work = Work(20_000).prompt().call(tokens=80_000).call()
    work.cached = 0
    session = work.reply().read()
    assert session["spend"]["lostCacheUsd"] == pytest.approx(100_100 * (WRITE - READ))
    assert session["findings"] == []


def test_a_shorter_starting_prompt_saves_its_share_of_every_request():
    before, after = (Work(size).prompt().calls(60).reply().read() for size in (65_000, 45_000))
    assert "Cut 20k tokens" in assert_saves_as_promised("starting-prompt", before, after)["remedy"]


def test_a_starting_prompt_is_told_by_its_parts_and_by_the_servers_that_were_never_called():
    work = Work(65_000).prompt().attach(type="instructions", files=[{"content": "x" * 40_000}])
    work.attach(type="skill_listing", content="x" * 8000)
    work.attach(type="deferred_tools_delta", addedNames=["mcp__idle__a", "mcp__used__a", "Read"])
    (finding,) = found(work.calls(60).call("mcp__used__a").reply().read(), "starting-prompt")
    assert "instructions ≈10k and skills ≈2.0k" in finding["message"]
    assert "turn off idle (never called)" in finding["remedy"]


def test_a_codex_log_shows_its_instructions_and_skills():
    text = f"<INSTRUCTIONS>{'x' * 40_000}</INSTRUCTIONS><skills_instructions>{'x' * 8000}"
    records = [
        codex.meta(0, "0.177.3"),
        codex.item(0, "message", role="developer", content=[{"text": text}]),
        codex.line(0, "turn_context", model="gpt-5"),
    ]
    usage = {"input_tokens": 65_000, "output_tokens": 5}
    for turn in range(1, 21):
        records += [codex.event(turn, kind) for kind in ("task_started", "user_message")]
        records += [codex.said(turn), codex.line(turn, "token_usage_record", usage=usage)]
    (finding,) = found(read(*records), "starting-prompt")
    assert "turn off unused MCP servers in ~/.codex/config.toml" in finding["remedy"]
    assert "instructions ≈10k and skills ≈2.0k" in finding["message"]


def test_compacting_sooner_saves_the_large_contexts_less_the_compactions():
    before, after = Work().prompt().calls(200, tokens=800), Work().prompt()
    for _ in range(200):
        if after.context > 120_000:
            after.reply(output=4000)
            after.cached, after.context = after.start, after.start + 15_000
        after.call(tokens=800)
    finding = assert_saves_as_promised("long-context", before.read(), after.read())
    assert "autoCompactWindow" in finding["remedy"] and "1 compaction" in finding["remedy"]


def test_a_session_that_ends_soon_after_its_context_grew_is_not_told_to_compact():
    assert found(Work().prompt().calls(11, tokens=10_000).reply().read(), "long-context") == []


@pytest.mark.parametrize(
    ("tool", "arguments", "is_told"),
    [
        ("Bash", {"command": "npm test"}, True),
        ("mcp__db__query", {}, True),
        ("Read", {}, False),
        ("mcp__disk__read_file", {}, False),
        ("Bash", {"command": "cat app.py"}, False),
        ("Bash", {"command": "git diff"}, False),
    ],
)
def test_only_a_result_that_the_agent_did_not_need_whole_is_to_be_cut(tool, arguments, is_told):
    session = Work().prompt().call(tool, 40_000, **arguments).calls(40).reply().read()
    assert bool(found(session, "context-bloat")) == is_told


def test_a_quieter_command_saves_its_output_less_a_request_for_what_was_cut():
    def played(tokens, more):
        work = Work().prompt().call("Bash", tokens, command="npm test")
        return work.calls(more, tokens=1).calls(40).reply().read()

    assert_saves_as_promised("context-bloat", played(40_000, 0), played(1250, 1))


def test_a_slow_hook_saves_its_time_and_quick_ones_are_left_alone():
    def played(ms):
        work = Work().prompt()
        for number in range(100):
            work.call().now += ms
            work.attach(
                type="hook_success", hookEvent="PostToolUse", toolUseID=f"h{number}", durationMs=ms
            )
        return work.reply().read()

    (finding,) = found(played(5000), "slow-hook")
    assert (finding["subject"], finding["savesMs"]) == ("PostToolUse", 500_000)
    assert found(played(900), "slow-hook") == []


def test_what_saves_only_cents_or_seconds_is_no_finding():
    work = Work(40_000).prompt().call("Bash", ms=100_000, asks=50_000, command="make test")
    assert work.reply().read()["findings"] == []


def test_heavy_reasoning_saves_half_of_its_time():
    usage = {"input": 10, "output": 12_000, "reasoning": 9000}
    session = read(pi.header(), pi.prompt(0), pi.reply(0, 241_000, "Done", ttft=1000, usage=usage))
    (finding,) = found(session, "heavy-reasoning")
    assert (finding["ms"], finding["savesMs"]) == (180_000, 90_000)
    assert "--thinking" in finding["remedy"]


def test_half_the_reasoning_saves_its_time_and_its_tokens():
    def played(reasoning):
        output = 3000 + reasoning
        usage = {"input": 10, "output": output, "reasoning": reasoning}
        reply = pi.reply(0, 1000 + 20 * output, "Done", ttft=1000, usage=usage)
        reply["message"]["model"] = "claude-sonnet-4-6"
        return read(pi.header(), pi.prompt(0), reply)

    before, after = played(9000), played(4500)
    finding = assert_saves_as_promised("heavy-reasoning", before, after)
    assert finding["savesMs"] == before["timing"]["wallMs"] - after["timing"]["wallMs"]


def test_a_higher_output_limit_saves_the_reply_that_was_written_twice():
    before = Work(reply_ms=90_000).prompt().reply(output=16_000)
    before.records[-1]["message"] |= {"stop_reason": "max_tokens", "content": []}
    before.context = before.start
    before = before.reply(output=20_000).read()
    after = Work(reply_ms=90_000).prompt().reply(output=20_000).read()
    (finding,) = found(before, "output-limit")
    assert finding["savesMs"] == before["timing"]["wallMs"] - after["timing"]["wallMs"]
    assert finding["savesUsd"] == pytest.approx(cost(before) - cost(after), rel=0.2)


def test_a_subagent_beside_a_slower_one_saves_no_time():
    calls = pi.call("a", "task"), pi.call("b", "task")
    results = pi.result(9000, "a", 8900), pi.result(9000, "b", 8900)
    main = write(
        pi.header(id="p"), pi.prompt(0), pi.reply(0, 100, *calls), *results, name=f"{T0}_p.jsonl"
    )
    for name, end in (("quick", 5000), ("slow", 9000)):
        rows = pi.prompt(100), pi.failure(100, 2100), pi.reply(2100, end, "Done")
        write(pi.header(100), *rows, name=f"{T0}_p/{name}.jsonl")
    quick, slow = session_of(main)["subagents"]
    (finding,) = found(slow, "failed-requests")
    assert (finding["ms"], finding["savesMs"], quick["findings"]) == (4000, 2000, [])
