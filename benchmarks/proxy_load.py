"""The memory and the time of `record --upstream` as conversations add up.

Each conversation has an opening prompt of its own, of 20 kB, and two requests.
"""

import http.client
import json
import tempfile
import time
from statistics import median
from typing import Any

import psutil

from benchmarks.measure import proxied

_CONVERSATIONS, _STEP = 20_000, 2000
_FILLER = "word " * 4000
_REPLIES = [{"toolCalls": [{"name": "bash", "input": {"command": "ls"}}]}, {"text": "Done"}]


def converse(connection: http.client.HTTPConnection, number: int) -> None:
    def ask(*messages: dict[str, Any]) -> Any:
        connection.request("POST", "/v1/messages", json.dumps({"model": "m", "messages": messages}))
        return json.loads(connection.getresponse().read())["content"]

    prompt = {"role": "user", "content": f"Task {number}: {_FILLER}"}
    (call,) = ask(prompt)
    result = {"type": "tool_result", "tool_use_id": call["id"], "content": "ok"}
    ask(prompt, {"role": "assistant", "content": [call]}, {"role": "user", "content": [result]})


def main() -> None:
    with tempfile.TemporaryDirectory() as home, proxied(_REPLIES, home) as (_, connection, pid):
        proxy = psutil.Process(pid)
        print("conversations  memory MB  CPU ms a request  median ms a request")
        for first in range(0, _CONVERSATIONS, _STEP):
            before, took = sum(proxy.cpu_times()[:2]), []
            for number in range(first, first + _STEP):
                began = time.perf_counter()
                converse(connection, number)
                took.append((time.perf_counter() - began) * 1000 / 2)
            cpu_ms = (sum(proxy.cpu_times()[:2]) - before) * 1000 / (2 * _STEP)
            megabytes = proxy.memory_info().rss / 1e6
            print(f"{first + _STEP:13,}  {megabytes:9.0f}  {cpu_ms:16.2f}  {median(took):19.2f}")


if __name__ == "__main__":
    main()
