"""Keeping one comment on a pull request up to date, through GitHub's REST API."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from http import HTTPStatus
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import msgspec
from msgspec import Struct

_JOB_TOKEN_LOGIN = "github-actions[bot]"
_HEADERS = {
    "Accept": "application/vnd.github+json",
    "Content-Type": "application/json",
    "User-Agent": "turnclock",
}
_NEXT_PAGE = re.compile(r'<([^>]+)>;\s*rel="next"')
_TIMEOUT_SECONDS = 30
_LONGEST_WAIT_SECONDS = 60


class CommentError(Exception):
    """The message is the cause."""


class _User(Struct):
    login: str


class _Comment(Struct):
    id: int
    body: str | None = None
    user: _User | None = None


class Commenter:
    def __init__(self, token: str, pull_request: int, series: str) -> None:
        self._token, self._mark = token, f"<!-- turnclock: {series} -->\n"
        self._api = os.environ.get("GITHUB_API_URL", "https://api.github.com").rstrip("/")
        self._issues = f"{self._api}/repos/{os.environ.get('GITHUB_REPOSITORY')}/issues"
        self._comments = f"{self._issues}/{pull_request}/comments"

    def post(self, markdown: str) -> None:
        try:
            self._post(self._mark + markdown)
        except HTTPError as error:
            cause = f"GitHub answered {error.code}"
            if error.code in (HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND):
                cause += "; a fork's token is read-only, and any other needs `pull-requests: write`"
            raise CommentError(cause) from None
        except (OSError, HTTPException, ValueError, msgspec.DecodeError) as error:
            # The text of an error about a header would quote the token.
            cause = str(error) if isinstance(error, OSError) else type(error).__name__
            raise CommentError(f"no usable answer from GitHub ({cause})") from None

    def _post(self, body: str) -> None:
        if not (ours := self._written_by(self._login())):
            made = msgspec.json.decode(self._ask("POST", self._comments, body)[0], type=_Comment)
            # Another job may have done the same just now. And only this answer tells us the login
            # of an app's token, under which earlier jobs may have written.
            ours = self._written_by(made.user.login) if made.user else []
        if ours and ours[0].body != body:
            self._ask("PATCH", f"{self._issues}/comments/{ours[0].id}", body)
        for extra in ours[1:]:
            with suppress(HTTPError):  # The other job may have deleted it first.
                self._ask("DELETE", f"{self._issues}/comments/{extra.id}")

    def _login(self) -> str:
        """GitHub does not tell a job's own token whose it is."""
        try:
            return msgspec.json.decode(self._ask("GET", f"{self._api}/user")[0], type=_User).login
        except HTTPError:
            return _JOB_TOKEN_LOGIN

    def _written_by(self, login: str) -> list[_Comment]:
        """Anyone can copy the mark, and other workflows write under the same login."""
        return [
            comment
            for comment in self._all_comments()
            if comment.user == _User(login) and (comment.body or "").startswith(self._mark.strip())
        ]

    def _all_comments(self) -> Iterator[_Comment]:
        url: str | None = f"{self._comments}?per_page=100"
        while url:
            if not url.startswith(f"{self._api}/"):
                raise CommentError("the next page of comments is on another server")
            data, links = self._ask("GET", url)
            yield from msgspec.json.decode(data, type=list[_Comment])
            url = next(iter(_NEXT_PAGE.findall(links)), None)

    def _ask(self, method: str, url: str, body: str | None = None) -> tuple[bytes, str]:
        """The answer and its `Link` header. It waits once if GitHub limits the rate."""
        data = None if body is None else msgspec.json.encode({"body": body})
        request = Request(url, data, _HEADERS, method=method)
        request.add_unredirected_header("Authorization", f"Bearer {self._token}")
        try:
            answer = urlopen(request, timeout=_TIMEOUT_SECONDS)
        except HTTPError as error:
            wait = error.headers.get("Retry-After", "")
            if not wait.isdecimal() or int(wait) > _LONGEST_WAIT_SECONDS:
                raise
            time.sleep(int(wait))
            answer = urlopen(request, timeout=_TIMEOUT_SECONDS)
        with answer:
            return answer.read(), answer.headers.get("Link", "")
