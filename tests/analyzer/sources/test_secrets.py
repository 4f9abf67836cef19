"""All secrets here are made up."""

import json
import os
import time
from pathlib import Path

import pytest

from tests.builders import claude, pi, write
from turnclock.analyzer.sources.secrets import masked, padded_json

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
        f"-----BEGIN RSA PRIVATE KEY-----<\n{RANDOM}\n{RANDOM}\nAb==>\n-----END RSA PRIVATE KEY",
        f"error …< {RANDOM}\n>-----END PRIVATE KEY-----",
        f"aws configure set aws_secret_access_key <{RANDOM}/K7+x>",
        "A=1\nDB_PASSWORD_PROD=<a&b;c,9(z>\nB=2",
        "MYSQL_ROOT_PASSWORD=<$Zq30dollar>",
        "run with API_KEY_2=<swordfish> and",
        "PASS=<swordfish> ./login",
        "password: <correcthorse>",
        "PASSWORD='<$2b$10$abc>' ./a",
        'PASSWORD="<it\'s9 Secret>" ./a',
        'os.environ["API_TOKEN"] = "<swordfish>"',
        'password: str = "<swordfish>"',
        "define('DB_PASSWORD', '<sw0rdfish>');",
        "- name: DB_PASSWORD\n  value: <swordfish>",
        '{"auths": {"auth":"<dXNlcjpwYXNzd29yZA==>"}}',
        f"git clone https://<{HASH}>@example.org/a",
        f"Invalid API key provided: <{RANDOM}>.",
        "echo <swordfish> | docker login --password-stdin",
        "gh secret set A --body '<swordfish>'",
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
        'PRIMARY_KEY=customer_id\nTOKEN_FILE=secrets.txt\neos_token="<|endoftext|>"',
        "grep -- '-----BEGIN PRIVATE KEY-----' a; pytest tests/login -p no:cacheprovider",
        'login(password=password, token=user.token); fields = ["password", "username"]',
    ],
    ids=lambda text: text[:30],
)
def test_hashes_ids_prose_and_what_a_shell_would_run_stay_readable(text):
    assert masked(text) == text


def test_masked_json_keeps_every_size_and_all_other_bytes():
    record = {"text": f"é\nAPI_KEY={RANDOM}\n", "input": {"password": "swordfish"}, "n": 1.10}
    safe = json.loads(padded_json(json.dumps(record).encode(), set()))
    assert RANDOM not in safe["text"] and len(safe["text"]) == len(record["text"])
    assert safe["input"] == {"password": "[masked]*"}
    plain = b'{"a" : "\\u00e9 token",\n "half": "\\ud83d", "n": 1.10}'
    assert padded_json(plain, set()) == plain


def test_a_secret_is_masked_in_a_cut_line_and_where_it_turns_up_again():
    cut = f'{{"a": "TOKEN={RANDOM}", "b": "it is {RANDOM}", "c": "ghp_{HASH} \\u00'
    safe = padded_json(cut.encode(), set()).decode()
    assert safe.count("[masked]") == 3 and len(safe) == len(cut)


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


def test_a_report_that_was_saved_with_a_secret_is_masked_when_it_is_opened(cli):
    log = write(pi.header(), pi.prompt(0, "Use KEY"), pi.reply(0, 5, "Done"))
    saved = cli("report", log, "--format", "json").out.replace("KEY", f"ghp_{RANDOM}")
    Path("old.json").write_text(saved)
    page = cli("compare", "old.json", "old.json", "--format", "html").out
    assert "Use [masked]" in page and RANDOM not in page
