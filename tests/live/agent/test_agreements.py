"""Where we must agree with the specs and the limits of what we depend on."""

import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from benchmarks.measure import pi_lines
from tests.live.helpers import DONE, saved

SERVER = """
import json, sys
offers = {"tools": {}} if sys.argv[1] == "with-tools" else {}
image = lambda size: {"type": "image", "mimeType": "image/png", "data": "AAAA" * size}
results = {
    "structured": {"structuredContent": {"n": 7}},
    "large": {"content": [image(1_500_000)]},
    "broken": {"content": [image(1)], "isError": True},
}
schema = {"type": "object", "anyOf": [{"properties": {"a": {"type": "string"}}}]}
for line in sys.stdin:
    asked = json.loads(line)
    method, given = asked.get("method"), asked.get("params", {})
    answer = {"error": {"code": -32601, "message": "no such method"}}
    if method == "initialize":
        about = {"capabilities": offers, "serverInfo": {"name": "s", "version": "1"}}
        answer = {"result": {"protocolVersion": given["protocolVersion"], **about}}
    elif method == "tools/list" and offers:
        answer = {"result": {"tools": [{"name": n, "inputSchema": schema} for n in results]}}
    elif method == "tools/call":
        answer = {"result": results[given["name"]]}
    if "id" in asked:
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], **answer}), flush=True)
"""


def test_mcp_servers_as_people_configure_and_write_them(run):
    def started(argument):
        return {"command": sys.executable, "args": ["-c", SERVER, argument]}

    servers = {
        "s": started("${UNSET_HERE:-with-tools}"),
        "bare": started("none"),
        "web": {"url": "http://127.0.0.1:9"},
        "off": {"disabled": True},
    }
    calls = [{"name": f"mcp__s__{name}"} for name in ("structured", "large", "broken")]
    ran = run(
        [{"toolCalls": calls}, DONE],
        "--mcp-config",
        saved("m.json", json.dumps({"mcpServers": servers})),
    )
    assert ran.code == 0 and "'web' has a url" in ran.err
    assert [result["text"] for result in ran.json["toolResults"]] == [
        '{"n":7}',
        "[image ]",
        "[image ]",
    ]
    assert "a" in ran.sent[0]["tools"][-1]["input_schema"]["properties"]


@pytest.mark.parametrize(("status", "header", "requests"), [(500, "false", 1), (400, "true", 2)])
def test_the_server_decides_whether_to_retry(cli, status, header, requests):
    class Refusing(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            self.wfile.write(
                f"HTTP/1.0 {status} No\r\nx-should-retry: {header}\r\n\r\n{{}}".encode()
            )

    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        ran = cli("run", "Go", "--base-url", url, "--max-retries", "1", "--format", "json")
        server.shutdown()
    assert ran.json["timing"]["requests"] == requests


def test_promptfoos_exec_provider_gets_less_than_it_refuses(cli):
    calls = [{"name": "bash", "input": {"command": "seq 20000"}}] * 30
    script = saved("s.json", json.dumps({"replies": [{"toolCalls": calls}, DONE]}))
    ran = cli("promptfoo", "--script", script, "Go")
    assert len(ran.out) < 2**20 and ran.json["success"] and len(ran.json["toolResults"]) == 30


def test_no_line_of_an_otlp_export_is_longer_than_the_collector_takes(cli):
    Path("long.jsonl").write_bytes(b"".join(pi_lines(1500)))
    cli("export", "long.jsonl", "--to", "otlp", "--out", "spans.jsonl")
    sizes = [len(line) for line in Path("spans.jsonl").read_bytes().splitlines()]
    assert len(sizes) > 1 and max(sizes) < 2**20
