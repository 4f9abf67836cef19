"""How much later the first token comes through `record --upstream` than straight from a server."""

import http.client
import json
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median, quantiles
from urllib.parse import urlsplit

from benchmarks.measure import TURNCLOCK

_ROUNDS = 200
_HISTORY = [{"role": "user", "content": "word " * 80_000}]  # It is about 100k tokens.
_BODY = json.dumps({"model": "m", "messages": _HISTORY, "stream": True})


def first_token_ms(connection: http.client.HTTPConnection) -> float:
    began = time.perf_counter()
    connection.request("POST", "/v1/messages", _BODY)
    reply = connection.getresponse()
    while b"text_delta" not in reply.readline():
        pass
    took = time.perf_counter() - began
    reply.read()
    time.sleep(0.02)
    return took * 1000


def main() -> None:
    with tempfile.TemporaryDirectory() as home:
        script, pipe = Path(home, "script.json"), subprocess.PIPE
        script.write_text(json.dumps({"replies": [{"text": "Hello", "firstTokenMs": 20}]}))
        with subprocess.Popen(
            [*TURNCLOCK, "mock", script], stdout=pipe, stderr=pipe, text=True
        ) as mock:
            direct = mock.stdout.readline().strip() if mock.stdout else ""
            command = [*TURNCLOCK, "record", "--upstream", direct, "--port", "0"]
            with subprocess.Popen(command, cwd=home, stderr=pipe, text=True) as proxy:
                proxied = proxy.stderr.readline().split()[2].rstrip(";") if proxy.stderr else ""
                one, other = (
                    http.client.HTTPConnection(urlsplit(u).netloc) for u in (direct, proxied)
                )
                added = [-first_token_ms(one) + first_token_ms(other) for _ in range(_ROUNDS)]
                proxy.kill()
            mock.terminate()
    high = quantiles(added, n=20)[-1]
    print(f"added to the first token: median {median(added):.1f} ms, p95 {high:.1f} ms")


if __name__ == "__main__":
    main()
