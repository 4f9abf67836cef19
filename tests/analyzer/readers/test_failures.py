import pytest

from tests.builders import pi, read, session_of, write


@pytest.mark.parametrize(
    ("text", "failure", "status"),
    [
        ("504 The upstream server took too long", "timeout", 504),
        ("The upstream server took too long", "timeout", None),
        ("400 prompt is too long: 203417 tokens > 200000 maximum", "context-overflow", 400),
        ("500 the request exceeds the available context size", "context-overflow", 500),
        ("400 timeout: expected a number", "bad-request", 400),
        ("400 tools.0.name: the string is too long", "bad-request", 400),
        ("400 Your credit balance is too low", "quota", 400),
        ("Error code: 429 - {'code': 'insufficient_quota'}", "quota", 429),
        ("429 too many tokens for the context window per minute", "rate-limit", 429),
        ("API Error: 529 Overloaded", "overloaded", 529),
        ("502 could not reach the billing service", "server", 502),
        ("401 invalid x-api-key", "auth", 401),
        ("Connection dropped (ECONNRESET)", "connection", None),
        ("something new", "other", None),
    ],
)
def test_a_failure_is_typed_by_its_status_before_its_words(text, failure, status):
    failed, answered = read(pi.header(), pi.failure(0, 5, text), pi.reply(5, 6, "ok"))["requests"]
    assert (failed["failure"], failed["status"]) == (failure, status)
    assert (answered["failure"], answered["status"]) == (None, None)


def test_a_failure_keeps_its_type_through_a_redacted_export(cli):
    log = write(pi.header(), pi.failure(0, 5, "413 prompt is too long"))
    cli("export", log, "--to", "otlp", "--out", "trace.jsonl", "--redact")
    (row,) = session_of("trace.jsonl")["requests"]
    assert (row["failure"], row["status"]) == ("context-overflow", 413)
