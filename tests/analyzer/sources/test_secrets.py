"""All secrets here are made up."""

import json
import os
import time
from pathlib import Path

import pytest

from tests.builders import claude, pi, write
from turnclock.analyzer.sources.secrets import masked, masked_json

RANDOM = "Zx81qLm0Pw7Rt4Vb9Nc2Kd5Hs3Jf6Gy0Ua1"
HASH = "3f786850e387550fdab836ed7e6dc881de23001b"


@pytest.mark.parametrize(
    "text",
    [
        *(f"see <{prefix}{RANDOM}>" for prefix in ("sk-ant-api03-", "sk-", "sk-proj-", "ghp_")),
        *(f"<{prefix}{RANDOM}>" for prefix in ("github_pat_", "glpat-", "xoxb-", "AIza", "hf_")),
        "aws <AKIA" + "IOSFODNN7EXAMPLE>",
        f"<eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.{RANDOM}>",
        f"curl -H 'Authorization: Bearer <{HASH}>' x",
        'curl -H "authorization: Basic <dXNlcjpwYXNz>" x',
        f"401: bad bearer <{RANDOM}>",
        f"curl -H 'x-api-key: <{RANDOM}>'",
        "curl -s -u admin:<hunter> x",
        "psql postgres://app:<p@ss>@db:5432/shop",
        f"curl 'https://api.example/v1?api_key=<{HASH}>&page=2'",
        "PGPASSWORD=<swordfish> psql",
        f"export GITHUB_TOKEN=<{HASH}>; make",
        f"AWS_SECRET_ACCESS_KEY=<{RANDOM}/+x>",
        "mysql -u root -p<swordfish> shop",
        "docker login -u me -p <swordfish> registry",
        "deploy --password <swordfish> --now",
        "deploy --token=<swordfish> --now",
        '{"password": "<correct horse>", "user": "me"}',
        r'curl -d "{\"client_secret\": \"<swordfish>\"}"',
        "db:\n  password: <hunter22>\n  port: 5",
        "the password is <hunter2!> so log in",
        "log in with password <Tr0ub4dor> please",
        f"a <-----BEGIN RSA PRIVATE KEY-----\n{RANDOM}\n-----END RSA PRIVATE KEY-----> b",
        f"<{RANDOM}\n-----END PRIVATE KEY-----> b",
    ],
    ids=lambda text: text[:30],
)
def test_a_secret_is_masked_and_the_rest_stays(text):
    before, _, rest = text.partition("<")
    secret, _, after = rest.rpartition(">")
    assert masked(before + secret + after) == f"{before}[masked]{after}"


@pytest.mark.parametrize(
    "text",
    [
        f"git show {HASH} 0a1b2c3d-0000-4000-8000-000000000000 toolu_01AGtrfECg2x9r32owR198QX",
        "max_tokens=4096 token_count: 12 --- PASS: TestLogin1 (0.01s)",
        "Unexpected token: identifier. The password is wrong. Fix the token refresh.",
        "password = getpass(); token = self.token; secret: str",
        "git checkout sk-learn-upgrade-notes-for-2026 && cat task-0123456789abcdefghij.txt",
        'TOKEN=$(cat f) PASSWORD="$PW" curl -H "Authorization: Bearer $TOKEN" http://h:80/a@b',
        "docker login --password-stdin; mkdir -p build; grep -n password src/auth2.py",
    ],
    ids=lambda text: text[:30],
)
def test_hashes_ids_prose_and_what_a_shell_would_run_stay_readable(text):
    assert masked(text) == text


def test_masked_json_keeps_every_size_and_all_other_bytes():
    record = {"text": f"é\nAPI_KEY={RANDOM}\n", "input": {"password": "swordfish"}, "n": 1.10}
    safe = json.loads(masked_json(json.dumps(record).encode()))
    assert RANDOM not in safe["text"] and len(safe["text"]) == len(record["text"])
    assert safe["input"] == {"password": "[masked]*"}
    plain = b'{"a" : "\\u00e9 token",\n "half": "\\ud83d", "n": 1.10}'
    assert masked_json(plain) == plain


def test_no_output_and_no_cache_holds_a_secret_even_where_a_cut_goes_through_it(cli):
    key = f"ghp_{RANDOM}"
    asked = {"questions": [{"question": f"Use {key}?", "options": [{"label": key}]}]}
    write(
        pi.header(title=f"Rotate {key}"),
        pi.prompt(0, f"{'a ' * 92}{key}"),
        pi.failure(0, 5, f"401 invalid key {key}"),
        pi.reply(
            5, 9, pi.call("a", command=f"curl {'-v ' * 21}{key}"), pi.call("b", "ask", **asked)
        ),
        pi.result(20, "a", 9, f"{'x ' * 94}{key}{' y' * 999} {key}{' z' * 90}", isError=True),
        pi.result(20, "b", 9, key),
        pi.reply(20, 30, "Done"),
        name="logs/a.jsonl",
    )
    launch = claude.call("t", "Task", description=f"Check {key}")
    write(claude.prompt(0, f"Use {key}"), claude.block(5, "m", launch), name="logs/b.jsonl")
    time.sleep(0.06)  # The cache does not keep a file that has only just changed.
    os.mkdir("out")
    shown = cli("report", "logs", "-o", "out/a.html", "-o", "out/a.json").out
    shown += cli("report", "logs/a.jsonl", "--requests", "--turns").out
    shown += cli("replay", "logs/a.jsonl").out
    for to in ("csv", "otlp", "perfetto"):
        cli("export", "logs", "--to", to, "--out", f"out/{to}")
    files = [p for top in (Path("out"), Path.home()) for p in top.rglob("*") if p.is_file()]
    everything = shown + "".join(path.read_text(errors="replace") for path in files)
    assert any(path.suffix == ".sqlite" for path in files) and "Rotate [masked]" in everything
    assert RANDOM[:5] not in everything and RANDOM[-8:] not in everything
