"""Running async work so that Ctrl-C, or being told to end, lets it clean up."""

import asyncio
import signal
import sys
import threading
from collections.abc import Coroutine
from typing import Any, TypeVar

from turnclock.analyzer.model.errors import TurnclockError

_Value = TypeVar("_Value")


def until_interrupted(work: Coroutine[Any, Any, _Value]) -> _Value | None:
    """None if a signal cancelled it. A second signal cuts the clean-up step short."""

    async def guarded() -> _Value | None:
        task = asyncio.ensure_future(work)
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
                    asyncio.get_running_loop().add_signal_handler(number, task.cancel)
        try:
            return await task
        except asyncio.CancelledError:
            return None

    if sys.platform == "win32":
        work.close()
        raise TurnclockError("live mode needs process groups: use Linux, macOS or WSL")
    return asyncio.run(guarded())
