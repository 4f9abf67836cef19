"""The server of `turnclock view`. It serves sessions by key, and never a file by its path."""

import asyncio
import json
import secrets
import threading
import traceback
from collections.abc import Awaitable, Callable
from contextlib import nullcontext

import msgspec
from aiohttp import web
from msgspec.structs import replace

from turnclock.analyzer.metrics.narrowing import Narrowing
from turnclock.analyzer.model.errors import TurnclockError
from turnclock.analyzer.output.render.page import fragment, served_page
from turnclock.analyzer.output.render.plain import plain_lines
from turnclock.analyzer.output.views.browsing import Browsing
from turnclock.analyzer.output.views.conversation import Conversation
from turnclock.analyzer.output.views.document import Document, Later, Note, Notes
from turnclock.live.servers.loopback import names_loopback

_HEADERS = {
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "Content-Security-Policy": "frame-ancestors 'none'",
}
_Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


class Viewer:
    def __init__(
        self, read: Callable[[], Browsing], stamp: Callable[[], str], filters: str
    ) -> None:
        """`stamp` gives a text that changes whenever the logs do."""
        self.token = secrets.token_urlsafe(24)
        self._read, self._stamp, self._filters = read, stamp, filters
        self._known: tuple[str, Browsing | TurnclockError] | None = None
        self._reading, self._loading, self._searching = (threading.Lock() for _ in range(3))

    def app(self) -> web.Application:
        app = web.Application(middlewares=[self._guard])
        pages = {
            "/": self._page,
            "/stamp": lambda request: self.look_again(),
            "/home": lambda request: fragment(self._overview(request)),
            "/later": self._later,
            "/session/{key}": self._session,
        }
        texts = {
            "/session/{key}/replies": lambda request: self._conversation(request).reply_starts(),
            "/session/{key}/search": self._search,
            r"/session/{key}/text/{span}/{line:\d{1,18}}": self._texts,
        }
        app.add_routes(web.get(path, _answering(make, "text/html")) for path, make in pages.items())
        app.add_routes(
            web.get(path, _answering(make, "application/json")) for path, make in texts.items()
        )
        return app

    @web.middleware
    async def _guard(self, request: web.Request, handler: _Handler) -> web.StreamResponse:
        given = request.query.get("token", "").encode(errors="replace")
        origin = f"http://{request.host}"
        is_own = names_loopback(request) and request.headers.get("Origin", origin) == origin
        if not is_own or not secrets.compare_digest(given, self.token.encode()):
            raise web.HTTPForbidden(text="Open the whole address that turnclock view printed.")
        return await handler(request)

    def look_again(self) -> str:
        """Reads the logs if they have changed. Meanwhile, other requests get the last reading."""
        with self._reading:
            stamp = self._stamp()
            if self._known is None or self._known[0] != stamp:
                try:
                    self._known = stamp, self._read()
                except TurnclockError as error:  # A session may still arrive.
                    self._known = stamp, error
            return stamp

    def _current(self) -> Browsing | TurnclockError:
        if self._known is None:
            self.look_again()
        assert self._known
        return self._known[1]

    def _page(self, request: web.Request) -> str:
        stamp, known = self.look_again(), self._current()
        opens_at = known.opens_at if isinstance(known, Browsing) else ""
        document = replace(self._overview(request), opens_at=opens_at)
        return served_page(document, self._filters, stamp)

    def _overview(self, request: web.Request) -> Document:
        if isinstance(known := self._current(), TurnclockError):
            return Document("No sessions yet", "", [Notes("", [Note(str(known))])])
        try:
            choice = msgspec.convert(dict(request.query), Narrowing)
        except msgspec.ValidationError:
            text = "A date must have the form 2026-03-31, and a search at most 500 characters."
            raise web.HTTPBadRequest(text=text) from None
        # The first search reads every log, which must not happen once for each typed letter.
        with self._searching if choice.find else nullcontext():
            return known.overview(choice)

    def _later(self, request: web.Request) -> str:
        parts = (own for own in self._overview(request).blocks if isinstance(own, Later))
        return fragment(Document("", blocks=[block for own in parts for block in own.blocks()]))

    def _listing(self, request: web.Request) -> Browsing:
        known = self._current()
        if isinstance(known, TurnclockError) or not known.has(request.match_info["key"]):
            raise web.HTTPNotFound(text="That session is no longer among the logs.")
        return known

    def _session(self, request: web.Request) -> str:
        with self._loading:
            return fragment(self._listing(request).session(request.match_info["key"]))

    def _conversation(self, request: web.Request) -> Conversation:
        with self._loading:
            conversation = self._listing(request).conversation(request.match_info["key"])
        if conversation is None:
            raise web.HTTPGone(text="The whole text cannot be shown without the session's log.")
        return conversation

    def _search(self, request: web.Request) -> list[str]:
        return self._conversation(request).spans_with(request.query.get("q", ""))

    def _texts(self, request: web.Request) -> object:
        span, line = request.match_info["span"], int(request.match_info["line"])
        if (texts := self._conversation(request).texts(span, line)) is None:
            raise web.HTTPConflict(text="The log has changed since this page read it.")
        return [{**own, "text": plain_lines(own["text"])} for own in texts]


def _answering(make: Callable[[web.Request], object], content_type: str) -> _Handler:
    def body_of(request: web.Request) -> bytes:
        made = make(request)
        return (made if isinstance(made, str) else json.dumps(made)).encode("utf-8", "replace")

    async def handle(request: web.Request) -> web.StreamResponse:
        try:
            body = await asyncio.to_thread(body_of, request)
        except TurnclockError as error:
            raise web.HTTPServiceUnavailable(text=str(error)) from error
        except web.HTTPException:
            raise
        except Exception as error:  # The server itself logs nothing, so this would be lost.
            traceback.print_exc()
            text = "This is a fault in turnclock. Its terminal has the details."
            raise web.HTTPInternalServerError(text=text) from error
        return web.Response(body=body, content_type=content_type, charset="utf-8", headers=_HEADERS)

    return handle
