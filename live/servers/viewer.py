"""The server of `turnclock view`. It serves sessions by key, and never a file by its path."""

import asyncio
import secrets
import threading
from collections.abc import Awaitable, Callable

from aiohttp import web

from turnclock.analyzer.model.errors import TurnclockError
from turnclock.analyzer.model.links import key_of
from turnclock.analyzer.output.render.page import fragment, served_page
from turnclock.analyzer.output.views.document import Document, Note, Notes
from turnclock.live.servers.loopback import names_loopback

_HEADERS = {
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "Content-Security-Policy": "frame-ancestors 'none'",
}
_Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


class Viewer:
    def __init__(
        self, read: Callable[[], Document], stamp: Callable[[], str], filters: str
    ) -> None:
        """`stamp` gives a text that changes whenever the logs do."""
        self.token = secrets.token_urlsafe(24)
        self._read, self._stamp, self._filters = read, stamp, filters
        self._known: tuple[str, Document] | None = None
        self._lock = threading.Lock()

    def app(self) -> web.Application:
        app = web.Application(middlewares=[self._guard])
        app.router.add_get("/", _answering(lambda _: self._page()))
        app.router.add_get("/home", _answering(lambda _: fragment(self._current()[1])))
        app.router.add_get("/stamp", _answering(lambda _: self._stamp()))
        app.router.add_get(
            "/session/{key}", _answering(lambda r: self._session(r.match_info["key"]))
        )
        return app

    @web.middleware
    async def _guard(self, request: web.Request, handler: _Handler) -> web.StreamResponse:
        given = request.query.get("token", "").encode(errors="replace")
        if not names_loopback(request) or not secrets.compare_digest(given, self.token.encode()):
            raise web.HTTPForbidden(text="Open the whole address that turnclock view printed.")
        return await handler(request)

    def _current(self) -> tuple[str, Document]:
        with self._lock:
            stamp = self._stamp()
            if self._known is None or self._known[0] != stamp:
                try:
                    document = self._read()
                except TurnclockError as error:  # A session may still arrive.
                    document = Document("No sessions yet", "", [Notes("", [Note(str(error))])])
                self._known = stamp, document
            return self._known

    def _page(self) -> str:
        stamp, document = self._current()
        return served_page(document, self._filters, stamp)

    def _session(self, key: str) -> str:
        sessions = self._current()[1].sessions
        if linked := next((linked for linked in sessions if key_of(linked.session) == key), None):
            with self._lock:
                return fragment(linked.load())
        raise web.HTTPNotFound(text="That session is no longer among the logs.")


def _answering(make: Callable[[web.Request], str]) -> _Handler:
    async def handle(request: web.Request) -> web.StreamResponse:
        try:
            body = (await asyncio.to_thread(make, request)).encode("utf-8", "replace")
        except TurnclockError as error:
            raise web.HTTPServiceUnavailable(text=str(error)) from error
        return web.Response(body=body, content_type="text/html", charset="utf-8", headers=_HEADERS)

    return handle
