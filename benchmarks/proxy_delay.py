"""How much later the first token comes through `record --upstream` than straight from a server."""

import http.client
import json
import tempfile
import time
from statistics import median, quantiles

from benchmarks.measure import proxied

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
    replies = [{"text": "Hello", "firstTokenMs": 20}]
    with tempfile.TemporaryDirectory() as home, proxied(replies, home) as (one, other, _):
        added = [-first_token_ms(one) + first_token_ms(other) for _ in range(_ROUNDS)]
    high = quantiles(added, n=20)[-1]
    print(f"added to the first token: median {median(added):.1f} ms, p95 {high:.1f} ms")


if __name__ == "__main__":
    main()
