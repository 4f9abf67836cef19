import http.client
import json
from contextlib import closing
from pathlib import Path

DONE = {"text": "Done."}
JSON = {"Content-Type": "application/json"}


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


def post(url, body, headers=JSON, kind="logs"):
    host, _, token = url.removeprefix("http://").partition("/")
    with closing(http.client.HTTPConnection(host)) as connection:
        connection.request("POST", f"/{token}/v1/{kind}".replace("//", "/"), body, headers)
        response = connection.getresponse()
        response.read()
        return response.status
