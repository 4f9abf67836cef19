"""A small agent on the OpenAI SDK. It knows nothing of turnclock."""

import json
import subprocess
import sys
from typing import Any

from openai import OpenAI

PARAMETERS = {"type": "object", "properties": {"command": {"type": "string"}}}
TOOLS: Any = [{"type": "function", "function": {"name": "bash", "parameters": PARAMETERS}}]

client = OpenAI()
messages: Any = [{"role": "user", "content": sys.argv[1]}]
while True:
    reply = client.chat.completions.create(model="gpt-5", messages=messages, tools=TOOLS)
    message = reply.choices[0].message
    messages.append(message)
    if not message.tool_calls:
        print(message.content)
        break
    for call in (call for call in message.tool_calls if call.type == "function"):
        command = json.loads(call.function.arguments)["command"]
        ran = subprocess.run(command, shell=True, capture_output=True, text=True, check=False)
        output = ran.stdout + ran.stderr
        messages.append({"role": "tool", "tool_call_id": call.id, "content": output})
