"""A loopback model for clients of OpenAI's and Google's APIs.

It fails once, calls a tool, and ends.
"""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def chat(call):
    function = call and {"name": call[0], "arguments": json.dumps(call[1])}
    calls = {"tool_calls": [{"id": "c1", "type": "function", "function": function}]}
    message = {"role": "assistant", **(calls if call else {"content": "Done."})}
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if call else "stop"}
    usage = {"prompt_tokens": 100, "completion_tokens": 9, "total_tokens": 109}
    return {
        "id": "r",
        "object": "chat.completion",
        "created": 1,
        "model": "gpt-4o",
        "choices": [choice],
        "usage": usage,
    }


def response(call):
    item = {
        "type": "message",
        "role": "assistant",
        "status": "completed",
        "content": [{"type": "output_text", "text": "Done.", "annotations": []}],
    }
    if call:
        item = {
            "type": "function_call",
            "call_id": "c1",
            "name": call[0],
            "arguments": json.dumps(call[1]),
        }
    usage = {"input_tokens": 100, "output_tokens": 9, "total_tokens": 109}
    usage |= {
        "input_tokens_details": {"cached_tokens": 0},
        "output_tokens_details": {"reasoning_tokens": 0},
    }
    return {
        "id": "r",
        "object": "response",
        "model": "gpt-4o",
        "status": "completed",
        "output": [item | {"id": "i"}],
        "usage": usage,
    }


def response_events(call):
    whole = response(call)
    items = [
        {"type": f"response.output_item.{step}", "item": whole["output"][0]}
        for step in ("added", "done")
    ]
    return [*items, {"type": "response.completed", "response": whole}]


def gemini_events(call):
    part = {"functionCall": {"name": call[0], "args": call[1]}} if call else {"text": "Done."}
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    return [
        {
            "candidates": [candidate],
            "usageMetadata": {"promptTokenCount": 100, "candidatesTokenCount": 9},
        }
    ]


@contextmanager
def failing_once(tool, arguments):
    steps = [503, (tool, arguments)]

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["content-length"])))
            if "analytics" in self.path:
                return self.send_error(404)
            step = steps.pop(0) if steps else None
            if step == 503:
                return self.answer(503, {"error": {"code": 503, "message": "Overloaded"}})
            if "streamGenerateContent" in self.path:
                return self.answer(200, gemini_events(step))
            if "responses" in self.path:
                return self.answer(
                    200, (response_events if request.get("stream") else response)(step)
                )
            return self.answer(200, chat(step))

        def answer(self, status, body):
            streams = isinstance(body, list)
            text = (
                "".join(f"data: {json.dumps(e)}\n\n" for e in body) if streams else json.dumps(body)
            )
            self.send_response(status)
            self.send_header("content-type", "text/event-stream" if streams else "application/json")
            self.end_headers()
            self.wfile.write(text.encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
