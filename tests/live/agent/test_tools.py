import json
import os
import pty
import signal
import sys
from pathlib import Path

import pytest

from tests.builders import column, has_ended, pid_in, session_of, spawn, wait_for
from tests.live.helpers import DONE, bash, calls, saved, script

ASK = ("AskUserQuestion", {"question": "Which?", "options": ["A", {"label": "B"}]})


def texts(ran):
    return column(ran.json["toolResults"], "text")


def test_the_calls_of_one_reply_run_together(run):
    meet = "touch {0}; until [ -e {1} ]; do sleep 0.01; done; sleep 0.1"
    result = run(
        [bash(meet.format("a", "b"), meet.format("b", "a")), DONE], "--timeout", "20s"
    ).json
    assert (
        result["success"]
        and result["timing"]["toolWallMs"] < result["timing"]["tools"]["bash"]["totalMs"]
    )


def test_edits_to_one_file_keep_their_order(run):
    edits = [("edit", {"path": "d/f", "oldText": str(n), "newText": str(n + 1)}) for n in range(5)]
    ran = run(
        [
            calls(
                ("write", {"path": "d/f", "content": "é\r\n0"}),
                *edits,
                ("read", {"path": "d/f", "offset": 2}),
            ),
            DONE,
        ]
    )
    assert (Path("work/d/f").read_bytes(), texts(ran)[-1]) == ("é\r\n5".encode(), "5")


@pytest.mark.parametrize("path", ["../secret", "link/secret", "file-link", "{outside}"])
def test_file_tools_refuse_paths_outside_the_workspace(run, path):
    secret = Path(saved("secret", "hidden")).resolve()
    os.symlink("..", "work/link")
    os.symlink(secret, "work/file-link")
    given = {
        "path": path.format(outside=secret),
        "content": "x",
        "oldText": "hidden",
        "newText": "x",
    }
    ran = run([calls(*((tool, given) for tool in ("read", "write", "edit"))), DONE])
    assert (
        all("outside the workspace" in text for text in texts(ran))
        and secret.read_text() == "hidden"
    )


def test_a_bad_call_is_an_error_for_the_model_and_the_turn_goes_on(run):
    os.mkfifo("work/pipe")
    bad = [
        ("nope", {}),
        ("bash", {}),
        ("read", {"path": "gone"}),
        ("read", {"path": "pipe"}),
        ("read", {"path": "\0"}),
    ]
    bad += [("bash", {"command": "exit 3"}), ("bash", {"command": "sleep 600", "timeout": 0.1})]
    ran = run([calls(*bad), DONE])
    assert (ran.code, column(ran.json["toolResults"], "isError")) == (0, [True] * 7)
    assert ran.json["firstToolError"]["toolName"] == "nope" and texts(ran)[-2:] == [
        "[exit code 3]",
        "[timed out after 0.1s]",
    ]


def test_long_output_is_cut_and_the_log_keeps_its_size(run):
    saved("work/big", "é" * 5000)
    ran = run(
        [calls(("bash", {"command": "cat big"}), ("read", {"path": "big"})), DONE],
        "--max-output",
        "1k",
    )
    assert set(texts(ran)) == {
        "é" * 500 + "\n[output cut: 4000 of 5000 characters left out]\n" + "é" * 500
    }
    assert Path(ran.json["log"]).read_text().count('"originalChars":5000') == 2


def test_a_call_that_leaves_a_process_returns_and_the_process_ends_with_the_run(run):
    ran = run([bash("sleep 600 & echo $! > pid"), bash("kill -0 $(cat pid) && echo alive"), DONE])
    assert texts(ran) == ["(no output)", "alive\n"]
    wait_for(lambda: has_ended(pid_in(Path("work/pid"))))


def test_keys_stay_out_of_the_tools_environment_and_the_log(run, monkeypatch):
    key = os.environ["ANTHROPIC_API_KEY"]
    monkeypatch.setenv("COPY_OF_IT", f"Bearer {key}")
    monkeypatch.setenv("OPENAI_API_KEY", "another-dummy")
    saved("work/.env", key)
    ran = run([bash("env | rev", "cat .env"), DONE])
    assert key[::-1] not in ran.out and "another-dummy"[::-1] not in ran.out
    assert key not in Path(ran.json["log"]).read_text() + ran.out + json.dumps(ran.sent)


def test_shell_wraps_the_bash_tool(run):
    ran = run([bash("echo $WRAPPED"), DONE], "--shell", "env WRAPPED={workspace} sh -c")
    assert texts(ran) == [f"{Path('work').resolve()}\n"]


def test_questions_take_the_answers_in_order_and_then_the_user_cancels(run):
    result = run([calls(ASK, ASK), calls(ASK), DONE], "--answer", "B", "--answer", "A").json
    assert result["questions"] == [
        {"question": "Which?", "options": ["A", "B"], "answer": a} for a in ("B", "A", None)
    ]
    assert (
        session_of(result["log"])["questions"] == result["questions"]
        and result["timing"]["toolWallMs"] == 0
    )


def test_without_answers_the_tool_is_not_offered(run):
    assert column(run([DONE]).sent[0]["tools"], "name") == ["bash", "read", "write", "edit"]


def test_interactive_asks_at_the_terminal():
    keyboard, terminal = pty.openpty()
    process = spawn(
        "run",
        "Go",
        "--script",
        script(calls(ASK), DONE),
        "--interactive",
        "--format",
        "json",
        stdin=terminal,
    )
    os.write(keyboard, b"2\n")
    out, err = process.communicate()
    assert "2. B" in err and json.loads(out)["questions"][0]["answer"] == "B"


def servers(**settings):
    return "--mcp-config", saved("mcp.json", {"mcpServers": {"my.tools": settings}})


def test_a_real_mcp_server_gives_tools_that_overlap_and_may_fail(run):
    add, server = "mcp__my_tools__slow_add", str(Path(__file__).with_name("mcp_server.py"))
    first = calls(
        (add, {"a": 1, "b": 2}),
        (add, {"a": 3, "b": 4}),
        (add, {}),
        ("mcp__my_tools__environment", {}),
    )
    replies = [first, calls(("mcp__my_tools__die", {})), DONE]
    ran = run(
        replies,
        *servers(command=sys.executable, args=[server], env={"GREETING": "hi"}, type="stdio"),
    )
    one, two, *_ = ran.json["toolEvents"]
    assert (ran.code, texts(ran)[:2], texts(ran)[3].split()[1:]) == (0, ["3", "7"], ["hi", "None"])
    assert column(ran.json["toolEvents"], "isError") == [False, False, True, False, True]
    assert two["startedAtMs"] < one["endedAtMs"] and one["durationMs"] >= 200


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"command": "no-such-program"}, "no such file"),
        ({"command": sys.executable, "args": ["-c", "raise SystemExit('no token')"]}, "no token"),
    ],
)
def test_an_mcp_server_that_will_not_start_gets_one_line(run, settings, words):
    ran = run([DONE], *servers(**settings))
    assert (
        (ran.code, ran.err.count("\n"), ran.sent) == (2, 1, [])
        and words in ran.err
        and "my.tools" in ran.err
    )


def test_repeated_ctrl_c_during_an_mcp_call_ends_the_server_and_its_children():
    server = """
import os, subprocess, time
from mcp.server.mcpserver import MCPServer
server = MCPServer("slow")
@server.tool()
def wait() -> str:
    open("pid", "w").write(str(subprocess.Popen(["sleep", "600"]).pid))
    time.sleep(600)
server.run()
"""
    config = servers(command=sys.executable, args=["-c", server])
    with spawn("run", "Go", "--script", script(calls(("mcp__my_tools__wait", {}))), *config) as run:
        child = pid_in(Path("pid"))
        wait_for(lambda: run.send_signal(signal.SIGINT) or has_ended(child))
        run.communicate(timeout=60)
    assert run.returncode in (130, -signal.SIGINT)
