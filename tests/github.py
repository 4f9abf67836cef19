"""Stand-ins for GitHub: the runner of the action, and the part of the REST API that it uses."""

import json
import os
import re
import subprocess
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import count
from urllib.parse import parse_qs, urlsplit

import yaml

from tests.builders import ROOT

BOT = "github-actions[bot]"
LOGINS = {"job": BOT, "fork": BOT, "app": "some-app[bot]", "personal": "maintainer"}
"""Whose each token is. The fork's is read-only."""


def shell(script, **variables):
    return subprocess.run(
        ["bash", "-eo", "pipefail", "-c", script],
        env=os.environ | variables,
        capture_output=True,
        text=True,
    )


def action(**given):
    """Runs the action's last step as the runner would."""
    definition = yaml.safe_load((ROOT / "action.yml").read_text())
    inputs = {name: spec.get("default") for name, spec in definition["inputs"].items()} | given
    step = definition["runs"]["steps"][-1]
    variables = {
        key: inputs[re.search(r"inputs\.(\S+)", value)[1]] for key, value in step["env"].items()
    }
    return shell(
        step["run"],
        GITHUB_ACTION_PATH=str(ROOT),
        RUNNER_TEMP=".",
        GITHUB_STEP_SUMMARY="summary",
        **variables,
    )


class Api(HTTPServer):
    """The comments of pull request 7 in `owner/app`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = self.pages_url = f"http://127.0.0.1:{self.server_port}"
        self.comments, self.ids, self.rate_limits = [], count(1), 0
        self.before_posting = lambda: None

    def add(self, login, body):
        self.comments.append(
            {"id": next(self.ids), "user": login and {"login": login}, "body": body}
        )
        return self.comments[-1]

    def answer(self, method, url, token, body):
        path, query = urlsplit(url).path, parse_qs(urlsplit(url).query)
        if token not in LOGINS:
            return 401, {}, {}
        if path == "/user":
            return (200, {"login": LOGINS[token]}, {}) if token == "personal" else (403, {}, {})
        if method == "GET" and re.fullmatch(
            "/(repos/owner/app|repositories/1)/issues/7/comments", path
        ):
            size, page = (
                min(100, int(query.get("per_page", [30])[0])),
                int(query.get("page", [1])[0]),
            )
            following = (
                f"{self.pages_url}/repositories/1/issues/7/comments?per_page={size}&page={page + 1}"
            )
            links = {"Link": f'<{following}>; rel="next"'} if self.comments[size * page :] else {}
            return 200, self.comments[size * (page - 1) : size * page], links
        if token == "fork":
            return 403, {"message": "Resource not accessible by integration"}, {}
        if self.rate_limits:
            self.rate_limits -= 1
            return 429, {}, {"Retry-After": "0"}
        if len(body) > 65_536:
            return 422, {}, {}
        if (method, path) == ("POST", "/repos/owner/app/issues/7/comments"):
            self.before_posting()
            return 201, self.add(LOGINS[token], body), {}
        for comment in self.comments:
            if path == f"/repos/owner/app/issues/comments/{comment['id']}":
                self.comments.remove(comment) if method == "DELETE" else comment.update(body=body)
                return 200, comment, {}
        return 404, {}, {}


class _Handler(BaseHTTPRequestHandler):
    def respond(self):
        sent = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "{}")
        token = (self.headers["Authorization"] or "").removeprefix("Bearer ")
        status, data, headers = self.server.answer(
            self.command, self.path, token, sent.get("body", "")
        )
        self.send_response(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(json.dumps(data).encode())

    do_GET = do_POST = do_PATCH = do_DELETE = respond

    def log_message(self, *_):
        pass
