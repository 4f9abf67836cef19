import json

from tests.builders import column
from tests.live.helpers import DONE, calls, script
from turnclock.promptfoo import call_api

ASK = calls(("AskUserQuestion", {"question": "Sure?"}))
VARS = {
    "vars": {
        "answers": '["Yes"]',
        "followUps": "More",
        "timeoutMs": "60000",
        "model": "claude-sonnet-4-6",
        "topic": 1,
    }
}


def test_the_command_takes_promptfoos_three_arguments(cli):
    options = json.dumps({"id": "exec", "config": {"script": script(ASK, DONE, DONE)}})
    result = cli("promptfoo", "--", "--starts with dashes", options, json.dumps(VARS)).json
    assert (result["questions"][0]["answer"], len(result["turns"])) == ("Yes", 2)
    assert result["session"]["models"] == ["claude-sonnet-4-6"]


def test_follow_ups_may_be_objects_as_in_studios_cases():
    given = {"vars": {"followUps": [{"prompt": "More"}, {"prompt": "Again"}]}}
    response = call_api("Go", {"config": {"script": script(DONE, DONE, DONE)}}, given)
    assert column(json.loads(response["output"])["turns"], "requests") == [1, 1, 1]


def test_a_failed_run_is_output_but_an_outage_is_an_error(cli):
    failed = cli("promptfoo", "--script", script({}), "Go")
    assert (failed.code, failed.json["success"]) == (0, False)
    assert cli("promptfoo", "--script", script(*[{"status": 529}] * 5), "Go").code == 3


def test_the_python_provider_reports_tokens_cost_and_latency():
    usage = {"usage": {"input": 10, "output": 100, "cacheRead": 990}}
    response = call_api("Go", {"config": {"script": script(DONE | usage, DONE | usage)}}, VARS)
    assert response["tokenUsage"] == {
        "prompt": 2000,
        "completion": 200,
        "cached": 1980,
        "total": 2200,
        "numRequests": 2,
    }
    assert (
        response["cost"] > 0
        and response["latencyMs"] == json.loads(response["output"])["timing"]["wallMs"]
    )
    assert "did you mean 'script'" in call_api("Go", {"config": {"scrip": "x"}}, {})["error"]
