import json
from pathlib import Path

DONE = {"text": "Done."}


def calls(*pairs):
    return {"toolCalls": [{"name": name, "input": arguments} for name, arguments in pairs]}


def bash(*commands):
    return calls(*(("bash", {"command": command}) for command in commands))


def saved(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(content if isinstance(content, str) else json.dumps(content))
    return name


def script(*replies, name="script.json"):
    return saved(name, {"replies": replies})
