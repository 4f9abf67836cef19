import pytest

from tests.analyzer.running.machine import Claude, Codex, Pi, steps
from tests.builders import claude, codex, stamp


def test_a_silent_model(machine, agent):
    assert machine.state(after=50_000) == ("model", 50_000, agent.model)
    steps(agent, 1)
    assert machine.state(after=600_000) == ("model", 600_000, agent.model)


def test_a_row_has_the_folder_the_title_and_the_context_once_it_is_known(machine, agent):
    assert machine.row(after=1000)["contextTokens"] is None
    agent.answers()
    row = machine.row(after=1000)
    assert (row["cwd"], row["title"], row["contextTokens"]) == ("/app", "Fix it", 100)


def test_a_fifth_retry(machine, agent):
    for _ in range(5):
        machine.now += 1000
        agent.fails()
    assert machine.state(after=3000) == ("retrying", 7000, agent.model)
    assert machine.row()["attempt"] == 6
    steps(agent, 1)
    assert (machine.row(after=5)["state"], machine.row()["attempt"]) == ("model", None)


def test_a_long_command(machine, agent):
    agent.calls("cd app && pytest -q tests/private_name.py")
    agent.runs()
    assert machine.state(after=200_000) == ("tool", 200_000, "pytest")


def test_an_approval_prompt_is_no_part_of_the_commands_time(machine, agent):
    machine.start("mcp-server", parent=agent.process.pid)
    machine.now += 2000
    agent.calls("make")
    agent.asks()
    assert machine.state(after=30_000) == ("approval", 30_000, "make")
    agent.runs()
    assert machine.state(after=4000) == ("tool", 4000, "make")


def test_a_finished_turn(machine, agent):
    machine.now += 2000
    agent.answers()
    assert machine.state(after=6000) == ("user", 6000, None)
    assert machine.state(after=86_400_000)[0] == "user"


@pytest.mark.parametrize("was_seen", [True, False])
def test_a_killed_agent_has_ended_within_five_seconds_and_is_soon_dropped(machine, agent, was_seen):
    agent.calls("make")
    agent.runs()
    assert not was_seen or machine.row()["state"] == "tool"
    agent.kill()
    assert machine.state(after=4000) == ("ended", 4000, None)
    assert machine.rows(after=300_000) == []


def test_a_later_command_knows_of_a_kill_after_a_long_silence(machine, agent):
    machine.row(after=3_600_000)
    agent.kill()
    machine.restart_top()
    assert machine.state(after=1000) == ("ended", 1000, None)


def test_a_suspended_agent_waits_for_its_user(machine, agent):
    agent.process.suspended = True
    assert machine.row(after=9000)["state"] == "user"


@pytest.mark.parametrize("kind", [Codex, Pi])
def test_the_moments_before_and_after_a_commands_process_are_no_approval(machine, kind):
    agent = kind(machine)
    agent.prompt()
    agent.calls("make")
    assert machine.row(after=200)["state"] == "tool"
    agent.runs()
    assert machine.state(after=9000) == ("tool", 9200, "make")
    agent.command.alive = False
    assert machine.row(after=500)["state"] == "tool"


@pytest.mark.parametrize(
    ("tool", "policy", "ms", "state"),
    [
        ("mcp__docs__search", "on-request", 60_000, "unknown"),
        ("mcp__docs__search", "never", 60_000, "tool"),
        ("apply_patch", "on-request", 5000, "unknown"),
        ("apply_patch", "on-request", 11_000, "approval"),
        ("request_user_input", "never", 5000, "user"),
    ],
)
def test_a_call_that_has_no_process_to_go_by(machine, tool, policy, ms, state):
    agent = Codex(machine)
    agent.prompt(policy=policy)
    agent.calls("", tool)
    assert machine.state(after=ms) == (state, ms, tool)


def test_codex_counts_a_failure_once_and_a_success_never(machine):
    agent = Codex(machine)
    agent.prompt()
    agent.fails(status=200)
    assert machine.row()["state"] == "model"
    machine.now += 1000
    agent.fails()
    agent.fails("codex_core::responses_retry")
    machine.now += 1000
    agent.fails("codex_core::responses_retry")
    assert machine.row()["attempt"] == 3


def test_an_interrupt_before_the_first_token_shows_only_in_claude_codes_status(machine):
    agent = Claude(machine)
    agent.prompt()
    machine.now += 3000
    agent.publish("idle")
    assert machine.state(after=100) == ("user", 100, None)


@pytest.mark.parametrize(("has_child", "state"), [(True, "hook"), (False, "unknown")])
def test_claude_code_is_busy_after_its_last_reply(machine, has_child, state):
    agent = Claude(machine)
    agent.prompt()
    machine.now += 1000
    agent.reply("Done", "end_turn")
    if has_child:
        machine.start("sh", parent=agent.process.pid)
    assert machine.state(after=8000) == (state, 8000, None)


def subagent_of(agent, name):
    fields = agent.fields | {"isSidechain": True, "agentId": name}
    log = agent.log.with_suffix("") / "subagents" / f"agent-{name}.jsonl"
    agent.add(claude.prompt(agent.now, "Look", **fields), log=log)

    def reply(block, stop):
        record = claude.block(agent.now, f"{name}{agent.now}", block, stop, **fields)
        record["message"]["model"] = agent.model
        agent.add(record, log=log)

    return reply


def test_subagents_are_counted_while_they_work_and_add_to_the_cost(machine):
    agent = Claude(machine)
    agent.prompt()
    agent.calls("", "Agent")
    alone = machine.row()["costUsd"]
    first, second = subagent_of(agent, "a"), subagent_of(agent, "b")
    assert (machine.row(after=30_000)["state"], machine.row()["subagents"]) == ("subagents", 2)
    first("Done", "end_turn")
    second(claude.call("x", command="make"), "tool_use")
    agent.asks()
    assert machine.state(after=100) == ("approval", 100, "make")
    assert (machine.row()["subagents"], machine.row()["costUsd"]) == (1, pytest.approx(3 * alone))


def test_a_finished_turn_waits_for_its_background_subagent(machine):
    agent = Claude(machine)
    agent.prompt()
    reply = subagent_of(agent, "a")
    agent.answers()
    assert machine.state(after=5000) == ("subagents", 5000, None)
    reply("Done", "end_turn")
    assert machine.row()["state"] == "user"


def test_an_approval_in_a_codex_subagent_is_its_parents(machine):
    agent = Codex(machine)
    agent.prompt()
    agent.calls("", "wait_agent")
    call = {"name": "exec_command", "call_id": "x", "arguments": '{"cmd": "make"}'}
    agent.add(
        codex.meta(0, "0.177.3", "child", parent_thread_id=agent.id),
        codex.event(0, "task_started"),
        codex.item(1000, "function_call", **call),
        log=agent.log.with_name("rollout-child.jsonl"),
    )
    assert machine.state(after=9000) == ("approval", 8000, "make")


@pytest.mark.parametrize(
    ("kind", "data", "state"),
    [
        ("permission.requested", {"requestId": "r"}, ("approval", 4000, "make")),
        ("hook.start", {"hookType": "preToolUse"}, ("hook", 4000, "preToolUse")),
        ("tool.execution_complete", {"toolCallId": "c"}, ("model", 4000, "m")),
        ("session.info", {}, ("tool", 5000, "make")),
    ],
)
def test_copilot_logs_what_it_waits_for(machine, kind, data, state):
    call = {"toolCallId": "c", "name": "bash", "arguments": {"command": "make"}}
    events = [
        (0, "session.start", {"sessionId": "s", "copilotVersion": "1.0", "selectedModel": "m"}),
        (0, "user.message", {"content": "Go"}),
        (0, "assistant.turn_start", {}),
        (0, "assistant.message", {"toolRequests": [call]}),
        (1000, kind, data),
    ]

    class Copilot(Pi):
        program, folder = "copilot", ".copilot/session-state/s"

        def began(self):
            for at, name, fields in events:
                self.add({"type": name, "timestamp": stamp(at), "data": fields, "parentId": None})

    Copilot(machine)
    assert machine.state(after=5000) == state


def test_those_that_need_the_person_come_first_and_the_slow_ones_next(machine):
    ended, quick, slow, done, asking = agents = [Pi(machine, f"/{n}") for n in range(5)]
    machine.usual = {("tool", "make", None): (1000, 2000)}
    for agent in agents:
        agent.prompt()
    ended.kill()
    slow.calls("make")
    slow.runs()
    done.answers()
    asking.calls("make")
    rows = machine.rows(after=10_000)
    assert [row["id"] for row in rows] == [own.id for own in (asking, done, slow, quick, ended)]


def test_an_older_claude_code_does_not_log_whether_a_reply_is_over(machine):
    agent = Claude(machine)
    agent.request = lambda: None
    agent.prompt()
    agent.reply("Let me write that file.", None)
    assert machine.row(after=20_000)["state"] == "model"
    agent.status_file.unlink()
    assert [machine.row(after)["state"] for after in (0, 60_000)] == ["unknown", "user"]
    agent.prompt()
    agent.status_file.unlink()
    agent.reply("Done", None)
    agent.add(claude.record("system", agent.now, subtype="turn_duration", durationMs=1))
    assert machine.row(after=100)["state"] == "user"
    agent.add(claude.record("system", agent.now, subtype="stop_hook_summary"))
    agent.prompt()
    agent.status_file.unlink()
    machine.now += 1000
    agent.reply("The Stop hook has not run, so more will follow.", None)
    assert machine.state(after=90_000) == ("model", 91_000, agent.model)


@pytest.mark.parametrize("looks_first", [True, False])
def test_growth_between_two_commands_does_not_keep_a_killed_agent_alive(
    machine, agent, looks_first
):
    machine.row()
    steps(agent, 1, 10_000)
    machine.restart_top()
    assert not looks_first or machine.row(after=5000)["state"] == "model"
    agent.kill()
    assert machine.row(after=4000)["state"] == "ended"


def test_a_command_that_outlasts_a_parallel_one_is_still_running(machine):
    agent = Codex(machine)
    agent.prompt()
    other = {"name": "exec_command", "call_id": "x", "arguments": '{"cmd": "ls"}'}
    agent.add(codex.item(0, "function_call", **other))
    agent.calls("make")
    agent.runs()
    agent.add(codex.item(2000, "function_call_output", call_id="x", output="ok"))
    assert machine.state(after=9000) == ("tool", 9000, "make")


def test_a_resumed_agent_does_not_inherit_the_step_of_the_killed_one(machine):
    agent = Codex(machine)
    agent.prompt()
    agent.calls("make")
    agent.kill()
    machine.now += 3_600_000
    machine.start("codex", files=[agent.log])
    assert machine.state(after=5000) == ("user", 5000, None)


def test_an_approval_names_every_command_of_its_line(machine, agent):
    agent.calls("rm -rf build && git push origin main")
    agent.asks()
    row = machine.row(after=3000)
    assert (row["state"], row["doing"], row["alsoRan"]) == ("approval", "git push", ["rm"])


def test_what_is_typed_between_turns_is_no_hook_and_no_wait_for_the_user(machine):
    agent = Claude(machine)
    agent.prompt()
    agent.answers()
    machine.now += 5000
    agent.runs()
    assert machine.state(after=8000) == ("unknown", 8000, None)
    agent.publish("idle")
    assert machine.state(after=1000) == ("user", 1000, None)
