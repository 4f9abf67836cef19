"""The server of `turnclock view`, and what it refuses."""

import json
import re
import urllib.error
import urllib.request
from pathlib import Path

from tests.builders import claude, pi, session_of, spawn, write
from tests.pages.samples import KEY, log, with_texts
from turnclock.analyzer.model.links import key_of


def viewing(*arguments):
    base, _, token = spawn("view", "--no-open", *arguments).stdout.readline().strip().partition("?")

    def get(path, query=None, **headers):
        address = f"{base}{path}?{token if query is None else query}"
        try:
            with urllib.request.urlopen(urllib.request.Request(address, headers=headers)) as reply:
                return reply.read().decode()
        except urllib.error.HTTPError as error:
            return error.code

    get.token = token
    return get


def key_in(page):
    return re.search("#s=([0-9a-f]+)", page)[1]


def test_it_refuses_other_tokens_hosts_origins_and_paths():
    get = viewing(with_texts())
    text = f"session/{key_in(get(''))}/text/0-call-2/5"
    assert "input-end" in get(text) and KEY not in get(text)
    for path in ("", "stamp", text):
        assert get(path, "") == get(path, "token=%C3%A9") == 403
        assert get(path, Host="example.test") == get(path, Origin="http://example.test") == 403
    assert get("talk.jsonl") == get("session/talk.jsonl/text/0-call-2/5") == 404
    assert get("home", f"{get.token}&since=yesterday") == 400


def test_it_gives_no_text_of_a_session_that_a_filter_or_redact_leaves_out():
    for name in ("work", "other"):
        records = pi.header(cwd=f"/{name}"), pi.prompt(0, "Calm zebra"), pi.reply(0, 5, "Hi")
        write(*records, name=f"logs/{name}.jsonl")
    hidden = key_of(session_of("logs/other.jsonl"))
    get = viewing("logs", "--project", "/work")
    assert get(f"session/{hidden}/text/0-turn-1/2") == 404
    get = viewing("logs", "--redact")
    key = key_in(get(""))
    assert "zebra" not in get("") + get("later") + get(f"session/{key}")
    assert {get(f"session/{key}/{path}") for path in ("text/0-turn-1/2", "replies", "search")} == {
        410
    }
    assert "0 of 2 sessions" in get("home", f"{get.token}&find=zebra")


def test_it_gives_no_other_text_for_a_span_whose_log_was_rewritten():
    path = log("a.jsonl", "First")
    get = viewing(path)
    key = key_in(get(""))
    header, *rest = path.read_text().splitlines(keepends=True)
    path.write_text("".join([header, json.dumps(pi.prompt(0, "Other")), "\n", *rest]))
    assert get(f"session/{key}/text/0-call-1/3") == 409


def test_it_notices_an_agents_folder_that_appears_later():
    pi.run(Path.home() / ".pi/agent/sessions/a.jsonl")
    get = viewing()
    assert "2 sessions" not in get("")
    pi.run(Path.home() / ".omp/agent/sessions/b.jsonl", ms=2000)
    assert "2 sessions" in get("")


def test_a_search_finds_the_end_of_a_long_title():
    title = {"type": "custom-title", "customTitle": "A long title. " * 30 + "Okapi"}
    write(claude.prompt(0), claude.block(5, "m", "Done", "end_turn"), title, name="logs/a.jsonl")
    log("logs/b.jsonl", "Other")
    get = viewing("logs")
    assert "1 of 2 sessions" in get("home", f"{get.token}&find=okapi")
