import json
from base64 import b64decode
from contextlib import suppress

import anthropic
import pytest
from google.protobuf.json_format import MessageToDict
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import turnclock
from tests.builders import T0, column, read, session_of, write
from turnclock.analyzer.sources.otlp import Signal, body_of
from turnclock.live.servers.scripted.script import Script
from turnclock.live.servers.scripted.server import serving

USAGE = {"input": 10, "output": 7, "cacheRead": 900, "cacheWrite": 90}


def sdk_spans(replies, act, **options):
    """What the collector's file exporter would write for the SDK's own spans."""
    provider, memory = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(memory))
    with serving(Script.model_validate({"replies": replies})) as server:
        tracing = {"tracer_provider": provider}
        act(
            anthropic.Anthropic(
                api_key="dummy", base_url=server.url, open_telemetry=tracing, **options
            )
        )
    batches = [
        MessageToDict(encode_spans([span]), use_integers_for_enums=True)
        for span in memory.get_finished_spans()
    ]
    for batch in batches:
        span = batch["resourceSpans"][0]["scopeSpans"][0]["spans"][0]
        span.update(
            {key: b64decode(value).hex() for key, value in span.items() if key.endswith("Id")}
        )
    return session_of(write(*batches))


REQUEST = {
    "model": "claude-sonnet-4-6",
    "max_tokens": 50,
    "messages": [{"role": "user", "content": "Go"}],
}


def ask(times):
    def act(client):
        for _ in range(times):
            with suppress(anthropic.APIError), client.messages.stream(**REQUEST) as stream:
                stream.until_done()

    return act


def test_the_sdks_lone_spans_form_one_session():
    replies = [{"status": 529}, {"text": "Hi", "usage": USAGE, "durationMs": 80}]
    session = sdk_spans(replies, ask(2), max_retries=0)
    failed, answered = session["requests"]
    assert (failed["stopReason"], failed["retried"], "529" in failed["errorMessage"]) == (
        "error",
        True,
        True,
    )
    assert (answered["contextTokens"], answered["outputTokens"], answered["stopReason"]) == (
        1000,
        7,
        "stop",
    )
    assert answered["durationMs"] >= 80 and answered["firstTokenMs"] is not None
    assert session["usage"]["inputTokens"] == 10


def test_without_content_empty_stops_are_unknown():
    assert sdk_spans([{"usage": USAGE}], ask(1))["timing"]["emptyStops"] is None


def test_a_span_that_holds_the_sdks_retries_is_an_upper_bound():
    session = sdk_spans([{"status": 500, "retryAfterMs": 1}, {"text": "Hi"}], ask(1))
    assert column(session["requests"], "precision") == ["upperBound"]


def test_the_sdks_tool_runner_gives_requests_and_calls():
    @anthropic.beta_tool
    def look() -> str:
        """Look."""
        return "seen"

    def act(client):
        runner = client.beta.messages.tool_runner
        for stream in runner(**REQUEST, tools=[look], stream=True, thread=False):
            stream.until_done()

    session = sdk_spans([{"toolCalls": [{"name": "look"}]}, {"text": "Done"}], act)
    assert column(session["requests"], "stopReason") == ["toolUse", "stop"]
    assert column(session["toolEvents"], "toolName") == ["look"]


def span(id, operation, start, end, parent="", **attributes):
    values = {"gen_ai.operation.name": operation} | attributes
    return {
        "traceId": "t",
        "spanId": id,
        "parentSpanId": parent,
        "startTimeUnixNano": str((T0 + start) * 10**6),
        "endTimeUnixNano": (T0 + end) * 10**6,
        "attributes": [
            {"key": key, "value": {"stringValue": value}} for key, value in values.items()
        ],
    }


def batch(*spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}


def test_an_agent_beneath_a_tool_is_a_subagent_whatever_the_order_of_lines():
    inner = span("4", "chat", 200, 700, "3"), span("3", "invoke_agent", 150, 800, "2")
    outer = span("2", "execute_tool", 100, 900, "0"), span("1", "chat", 0, 100, "0")
    session = read(batch(*inner), batch(*outer, span("0", "invoke_agent", 0, 900)), batch(*inner))
    assert (session["timing"]["modelMs"], session["withSubagents"]["requests"]) == (100, 2)
    assert session["toolEvents"][0]["kind"] == "subagent"


def test_ids_in_capitals_name_the_same_spans():
    inner = span("A1", "chat", 10, 90, "B2") | {"traceId": "T"}
    assert read(batch(span("b2", "chat", 0, 100), inner))["timing"]["requests"] == 1


def test_a_request_traced_by_both_a_framework_and_its_sdk_counts_once():
    session = read(batch(span("1", "chat", 0, 110), span("2", "chat", 5, 105, "1")))
    assert column(session["requests"], "durationMs") == [100]


def test_captured_content_shows_an_empty_stop():
    content = {
        "gen_ai.output.messages": json.dumps([{"parts": []}]),
        "gen_ai.response.finish_reasons": "stop",
    }
    assert read(batch(span("1", "chat", 0, 9, **content)))["timing"]["emptyStops"] == 1


def test_parents_in_a_cycle_lose_no_span():
    assert (
        read(batch(span("1", "chat", 0, 9, "2"), span("2", "chat", 9, 20, "1")))["timing"][
            "requests"
        ]
        == 2
    )


def test_spans_of_other_kinds_are_no_session():
    with pytest.raises(turnclock.TurnclockError, match=r"gen_ai\.operation\.name"):
        read(batch(span("1", "GET", 0, 9)))


def traced(id, parent, start, end, trace="t", **attributes):
    named = {key.replace("__", "."): value for key, value in attributes.items()}
    return Signal(id, T0 + start, T0 + end, named, {}, 0, True, trace, id, parent)


def post(id, parent, start, end, status, url="http://model/v1/messages", **rest):
    return traced(
        id,
        parent,
        start,
        end,
        http__request__method="POST",
        url__full=url,
        http__response__status_code=status,
        **rest,
    )


CHAT = {"gen_ai__operation__name": "chat", "gen_ai__response__finish_reasons": ["stop"]}
AGENT = {"gen_ai__operation__name": "invoke_agent"}


@pytest.mark.parametrize(("parent", "trace"), [("chat", "t"), (None, "another")])
def test_http_spans_are_a_requests_attempts(parent, trace):
    spans = [
        traced("chat", None, 0, 2000, **CHAT),
        post("login", parent, 1, 9, 401, "http://model/oauth/token", trace=trace),
        post("one", parent, 10, 300, 429, trace=trace),
        post("two", parent, 800, 900, 200, trace=trace),
    ]
    session = read(body_of(spans, "test"))
    rows = [(r["durationMs"], r["status"], r["backoffMs"]) for r in session["requests"]]
    assert rows == [(290, 429, 500), (1200, None, None)]
    assert "hidden-retries" not in column(session["blindSpots"], "code")


@pytest.mark.parametrize(("second_start", "subagents"), [(500, 0), (100, 2)])
def test_agents_that_take_turns_in_a_wrapper_are_one_thread(second_start, subagents):
    spans = [
        traced("wrapper", None, 0, 900, **AGENT),
        *(traced("a", "wrapper", 0, 400, **AGENT), traced("a1", "a", 0, 400, **CHAT)),
        *(
            traced("b", "wrapper", second_start, 900, **AGENT),
            traced("b1", "b", second_start, 900, **CHAT),
        ),
    ]
    session = read(body_of(spans, "test"))
    assert (len(session["turns"]), len(session["subagents"])) == (1, subagents)


def test_failed_attempts_count_even_if_a_kill_kept_their_request_from_being_sent():
    spans = [post("one", "lost", 0, 100, 503), post("two", "lost", 600, 700, 503)]
    assert read(body_of(spans, "test"))["timing"]["failedRequests"] == 2


@pytest.mark.parametrize(("retries", "spots"), [(0, []), (2, ["hidden-retries"])])
def test_a_vercel_request_ends_where_its_last_call_begins(retries, spots):
    reply = {"ai.settings.maxRetries": retries, "gen_ai.usage.input_tokens": 9}
    reply |= {"gen_ai.usage.output_tokens": 1}
    spans = [
        traced("1", None, 0, 900, ai__operationId="ai.generateText"),
        traced("2", "1", 0, 900, ai__operationId="ai.generateText.doGenerate", **reply),
        traced("3", "2", 200, 900, ai__operationId="ai.toolCall", ai__toolCall__result="ok"),
    ]
    session = read(body_of(spans, "ai"))
    assert (session["timing"]["modelMs"], session["timing"]["toolWallMs"]) == (200, 700)
    assert column(session["blindSpots"], "code") == spots
