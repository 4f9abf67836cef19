"""Serving an aiohttp application on loopback, from a thread of its own."""

import os
import socket
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from turnclock.analyzer.model.errors import TurnclockError

if TYPE_CHECKING:
    from aiohttp import web

_HOST = "127.0.0.1"
_DRAIN_SECONDS = 1


def listen(port: int = 0) -> socket.socket:
    """Clients can connect from now on. They wait until a server takes the socket."""
    try:
        return socket.create_server((_HOST, port), backlog=1024)
    except OSError as error:
        cause = os.strerror(error.errno).lower() if error.errno else error
        raise TurnclockError(
            f"cannot listen on port {port}: {cause}; name another --port"
        ) from error


def url_of(listening: socket.socket) -> str:
    return f"http://{_HOST}:{listening.getsockname()[1]}"


def credentials_in(headers: Mapping[str, str]) -> list[str]:
    named = (
        value for name, value in headers.items() if name.lower().endswith(("authorization", "key"))
    )
    return [value.removeprefix("Bearer ").strip() for value in named]


def base_urls(url: str) -> dict[str, str]:
    """The variables that send the providers' SDKs to a server. Only OpenAI's wants the /v1."""
    has_path = bool(urlsplit(url).path.strip("/"))
    return {
        "ANTHROPIC_BASE_URL": url.removesuffix("/v1"),
        "OPENAI_BASE_URL": url if has_path else f"{url}/v1",
    }


def names_loopback(request: "web.Request") -> bool:
    """A web page can point a name of its own at this address. Its requests then carry that name."""
    return request.host.partition(":")[0].lower() in (_HOST, "localhost")


def is_from_a_page(request: "web.Request") -> bool:
    return (
        "Origin" in request.headers
        or "Sec-Fetch-Site" in request.headers
        or not names_loopback(request)
    )


@contextmanager
def served(
    app: "web.Application",
    listening: socket.socket,
    on_refusal: Callable[[], object] = lambda: None,
    **options: Any,
) -> Iterator[None]:
    """On leaving, requests that are under way get a second to finish.

    `on_refusal` is called for a request that is not valid HTTP, which the application never sees.
    """
    import asyncio
    import logging

    from aiohttp import web
    from aiohttp.http import HttpProcessingError

    started: Future[Callable[[], object]] = Future()
    # A client's fault is answered with an error. It must not be printed into an agent's terminal.
    silent = logging.Logger(__name__)

    def note(record: logging.LogRecord) -> bool:
        if record.exc_info and isinstance(record.exc_info[1], HttpProcessingError):
            on_refusal()
        return False

    silent.addFilter(note)

    async def serve() -> None:
        runner = web.AppRunner(
            app, access_log=None, logger=silent, shutdown_timeout=_DRAIN_SECONDS, **options
        )
        stop, loop = asyncio.Event(), asyncio.get_running_loop()
        try:
            await runner.setup()
            await web.SockSite(runner, listening).start()
        except Exception as error:
            started.set_exception(error)
            return
        started.set_result(partial(loop.call_soon_threadsafe, stop.set))
        await stop.wait()
        await asyncio.sleep(0.01)  # Lets in the connections that were waiting.
        await runner.cleanup()

    thread = threading.Thread(target=asyncio.run, args=(serve(),), daemon=True)
    thread.start()
    stop = started.result()
    try:
        yield
    finally:
        stop()
        thread.join()
