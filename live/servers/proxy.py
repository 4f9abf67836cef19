"""A server between a program and its provider. Bytes pass unchanged, and are logged afterwards."""

import asyncio
import urllib.request
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import contextmanager

import aiohttp
from aiohttp import web
from yarl import URL

from turnclock.analyzer.model.errors import TurnclockError
from turnclock.live.conversation.messages import RequestError
from turnclock.live.servers.exchange import READABLE_ENCODINGS, Exchange
from turnclock.live.servers.loopback import credentials_in, is_from_a_page, listen, served, url_of
from turnclock.live.servers.protocols import NO_WEBSOCKET, messages, protocol_at, with_version
from turnclock.live.servers.server_log import ServerLog

_MOST_BYTES = 512 * 2**20
_CONNECT_SECONDS = 30
_OF_ONE_CONNECTION = (
    "host",
    "connection",
    "keep-alive",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
    "expect",
)
_ADDED_BY_AIOHTTP = ("Accept", "Accept-Encoding", "User-Agent", "Content-Type")


def upstream_url(text: str) -> URL:
    try:
        url = URL(text.strip().rstrip("/"))
    except ValueError:
        url = URL()
    if url.scheme not in ("http", "https") or not url.host or url.user or url.query_string:
        raise TurnclockError(
            "the upstream must be an http:// or https:// URL, without a key or a query in it"
        )
    return url


@contextmanager
def forwarding(upstream: str, log: ServerLog, port: int = 0) -> Iterator[str]:
    """Yields the URL to use in the place of `upstream`. It has the same path."""
    proxy, listening = _Proxy(upstream_url(upstream), log), listen(port)
    app = web.Application(client_max_size=_MOST_BYTES)
    app.cleanup_ctx.append(proxy.connected)
    app.router.add_route("*", "/{path:.*}", proxy.forward)
    with served(
        app,
        listening,
        lambda: log.expect(messages),
        auto_decompress=False,
        handler_cancellation=True,
    ):
        yield url_of(listening) + proxy.upstream.raw_path.rstrip("/")


class _Proxy:
    def __init__(self, upstream: URL, log: ServerLog) -> None:
        self.upstream, self._log = upstream, log
        is_direct = urllib.request.proxy_bypass(upstream.host or "")
        self._via = None if is_direct else urllib.request.getproxies().get(upstream.scheme)

    async def connected(self, app: web.Application) -> AsyncIterator[None]:
        async with aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=_CONNECT_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=_ADDED_BY_AIOHTTP,
            auto_decompress=False,
        ) as self._client:
            yield

    async def forward(self, request: web.Request) -> web.StreamResponse:
        prefix = self.upstream.path.rstrip("/").removesuffix("/v1")
        is_ours = not is_from_a_page(request)
        protocol = protocol_at(request.path) if is_ours and request.method == "POST" else None
        start = self._log.expect(protocol) if protocol else self._log.now()
        if (
            not is_ours
            or not request.path.startswith(f"{prefix}/")
            or ".." in request.path.split("/")
        ):
            raise web.HTTPForbidden(
                text="turnclock forwards only a program's requests to its upstream"
            )
        if (request.content_length or 0) > _MOST_BYTES:
            raise web.HTTPRequestEntityTooLarge(_MOST_BYTES, request.content_length or 0)
        if request.headers.get("Upgrade", "").lower() == "websocket":
            raise web.HTTPUpgradeRequired(text=NO_WEBSOCKET)
        path = with_version(request.rel_url.raw_path_qs, self.upstream.raw_path.rstrip("/"))
        exchange = Exchange(protocol or messages, path, await request.read(), start)
        exchange.keys = credentials_in(request.headers)
        try:
            return await self._relay(request, exchange, is_logged=protocol is not None)
        except (asyncio.CancelledError, ConnectionResetError):
            exchange.broke = exchange.broke or RequestError("the client hung up", "other")
            raise
        finally:
            is_whole = exchange.chunks and not exchange.broke
            exchange.end = exchange.chunks[-1][0] if is_whole else self._log.now()
            if protocol:
                self._log.add(exchange)

    async def _relay(
        self, request: web.Request, exchange: Exchange, is_logged: bool
    ) -> web.StreamResponse:
        url = URL(f"{self.upstream.origin()}{exchange.path}", encoded=True)
        response = web.StreamResponse()
        try:
            async with self._client.request(
                request.method,
                url,
                headers=[_readable(*header) for header in _passed_on(request.headers)],
                data=exchange.request or None,
                allow_redirects=False,
                proxy=self._via,
            ) as answer:
                exchange.status = answer.status
                exchange.encoding = answer.headers.get("Content-Encoding", "").lower()
                response = web.StreamResponse(
                    status=answer.status, reason=answer.reason, headers=_passed_on(answer.headers)
                )
                await response.prepare(request)
                async for chunk in answer.content.iter_any():
                    if is_logged:
                        exchange.chunks.append((self._log.now(), chunk))
                    await response.write(chunk)
        except (aiohttp.ClientError, TimeoutError) as error:
            if request.transport is None or request.transport.is_closing():
                raise ConnectionResetError from error
            # The client sees the connection break, as it would have without us.
            exchange.broke = RequestError(
                f"Connection error with {self.upstream.host}: {type(error).__name__}", "connection"
            )
            request.transport.close()
        return response


def _passed_on(headers: Mapping[str, str]) -> list[tuple[str, str]]:
    return [
        (name, value) for name, value in headers.items() if name.lower() not in _OF_ONE_CONNECTION
    ]


def _readable(name: str, value: str) -> tuple[str, str]:
    """Asks for no compression that the log could not read, such as the Brotli that Bun offers."""
    if name.lower() != "accept-encoding":
        return name, value
    offers = (offer.strip() for offer in value.split(","))
    kept = (offer for offer in offers if offer.partition(";")[0].lower() in READABLE_ENCODINGS)
    return name, ", ".join(kept) or "identity"
