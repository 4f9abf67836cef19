import re
from pathlib import Path

import anthropic
import pytest

from tests.builders import ROOT
from tests.live.helpers import DONE, saved
from turnclock.analyzer.settings.userfiles import load_written
from turnclock.live.servers.scripted.playback import signature
from turnclock.live.servers.scripted.script import Script
from turnclock.live.servers.scripted.server import serving

CALL = {"type": "tool_use", "id": "t", "name": "bash", "input": {}}
RESULT = {"type": "tool_result", "tool_use_id": "t", "content": "ok"}
TEXT = {"type": "text", "text": "Hi"}
FORGED = {"type": "thinking", "thinking": "Other.", "signature": signature("Hm.")}


def history(*contents):
    return [
        {"role": ("user", "assistant")[n % 2], "content": content}
        for n, content in enumerate(contents)
    ]


@pytest.mark.parametrize(
    ("messages", "words"),
    [
        (history("Go", [], "Go"), "empty content"),
        (history("Go", [TEXT | {"text": ""}], "Go"), "text block is empty"),
        (history("Go", [CALL], "Go"), "no tool_result"),
        (history("Go", [TEXT], [RESULT]), "no tool_use"),
        (history("Go", [CALL], [TEXT, RESULT]), "before any text"),
        (history("Go", [CALL], [RESULT | {"content": "", "is_error": True}]), "must have content"),
        (history("Go", [FORGED, TEXT], "Go"), "thinking block"),
        (history("Go", [TEXT]), "last message"),
    ],
)
def test_a_history_that_the_api_would_refuse_is_refused(messages, words):
    with serving(Script.model_validate({"replies": [{"thinking": "Hm."} | DONE, DONE]})) as server:
        client = anthropic.Anthropic(api_key="dummy", base_url=server.url)
        list(client.messages.create(model="m", max_tokens=9, messages=history("Go"), stream=True))
        with pytest.raises(anthropic.BadRequestError, match=words):
            client.messages.create(
                model="claude-opus-5", max_tokens=9, messages=messages, stream=True
            )


@pytest.mark.parametrize(
    "fields",
    [
        {"messages": history("Go", "The answer is")},
        {"messages": history("Go", [])},
        {"messages": history("Go"), "tools": [{"type": "mcp_toolset", "mcp_server_name": "m"}]},
    ],
)
def test_a_prefill_and_a_tool_without_a_name_are_taken(fields):
    with serving(Script.model_validate({"replies": [DONE]})) as server:
        client = anthropic.Anthropic(api_key="dummy", base_url=server.url)
        reply = client.messages.create(model="claude-haiku-4-5-20251001", max_tokens=9, **fields)
    assert reply.stop_reason == "end_turn"


def test_a_mistake_in_a_script_names_its_key(cli):
    ran = cli("run", "Go", "--script", saved("s.yaml", "replies:\n  - txt: Hi\n"))
    assert (ran.code, ran.err) == (
        2,
        "turnclock: s.yaml: replies[0].txt: unknown key 'txt'; did you mean 'text'?\n",
    )


def test_yaml_keeps_words_and_dates_as_the_text_that_was_typed():
    written = Path(
        saved(
            "s.yaml",
            "\ufeffreplies:\r\n- text: No\r\n- text: 2026-01-02\r\n- text: 1:30\r\n- text: 7\r\n",
        )
    )
    assert [step.text for step in load_written(Script, written).replies] == [
        "No",
        "2026-01-02",
        "1:30",
        "7",
    ]


def test_the_script_in_the_docs_runs(cli):
    (example,) = re.findall(
        r"```yaml\n(.*?)```", (ROOT / "docs" / "live.md").read_text(), re.DOTALL
    )
    ran = cli("run", "Go", "--script", saved("s.yaml", example), "--format", "json")
    assert (ran.code, ran.json["timing"]["retriedRequests"]) == (0, 2)
