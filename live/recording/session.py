"""One run of `turnclock record`, from making its folder to copying the agent's logs into it."""

import os
import tempfile
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path

from turnclock.analyzer.model.errors import TurnclockError, os_cause
from turnclock.analyzer.output.private import is_private_folder, is_unused, make_private_folder
from turnclock.analyzer.readers.agent import Agent, Launch
from turnclock.analyzer.readers.otel import TELEMETRY_FILE
from turnclock.live.recording.command import run_in_foreground, wait_for_a_signal
from turnclock.live.recording.launch import switch_on
from turnclock.live.recording.recorder import Recorder
from turnclock.live.system.secrets import Scrubber

LISTENING = "listening on {url} for OTLP over HTTP; press Ctrl-C to stop"
_PROXY_LOG = "session.jsonl"


@dataclass(slots=True)
class Recording:
    command: list[str]
    """If it is empty, the receiver only listens until it is interrupted."""
    agent: Agent | None
    out: Path
    port: int
    keep_text: bool
    say: Callable[[str], None]
    upstream: str | None = None
    exit_code: int = 0
    bodies: int = 0

    def run(self, meanwhile: Callable[[], None]) -> None:
        """`meanwhile` can load what the report needs while the command runs."""
        if self.upstream is not None:
            self._run_proxied(self.upstream, meanwhile)
            return
        launch = Launch(self.command, os.environ, Path.home(), Path.cwd(), self.keep_text)
        began = time.time()
        path = _next_name(self.out / TELEMETRY_FILE)
        recorder = Recorder(path, self.port, bool(self.command), self.keep_text)

        def start() -> None:
            if self.agent is None or self.agent.telemetry:
                recorder.start(Scrubber())
            meanwhile()
            if not self.command:
                self.say(LISTENING.format(url=recorder.url))

        with recorder, tempfile.TemporaryDirectory(prefix="turnclock-") as scratch:
            switched = switch_on(self.agent, recorder.url, launch, Path(scratch))
            self._make_folder()
            if self.command:
                for note in switched.notes:
                    self.say(f"turnclock: {note}")
                self.exit_code = run_in_foreground(switched.argv, switched.environment, start)
            else:
                wait_for_a_signal(start)
        self.bodies = recorder.bodies
        for problem in recorder.problems():
            self.say(f"warning: {problem}")
        from turnclock.live.recording.own_logs import copy_own_logs  # It would delay the start.

        try:
            copy_own_logs(self.agent, launch, began, self.out)
        except (TurnclockError, OSError) as error:
            self.say(f"warning: the agent's log could not be copied: {error}")
            recorder.seal(is_whole=False)
        else:
            recorder.seal()

    def _run_proxied(self, upstream: str, meanwhile: Callable[[], None]) -> None:
        """The imports come first, since beside the proxy they would delay its first reply."""
        from turnclock.live.servers.loopback import base_urls
        from turnclock.live.servers.proxy import forwarding, upstream_url
        from turnclock.live.servers.server_log import ServerLog

        upstream_url(upstream)
        self._make_folder()
        meanwhile()
        log = ServerLog(_next_name(self.out / _PROXY_LOG), self.keep_text, scripted=False)
        with closing(log), forwarding(upstream, log, self.port) as url:
            if self.command:
                self.exit_code = run_in_foreground(
                    self.command, {**os.environ, **base_urls(url)}, lambda: None
                )
            else:
                wait_for_a_signal(lambda: self.say(f"forwarding from {url}; press Ctrl-C to stop"))
        if problem := log.problem():
            self.say(f"warning: {problem}")

    def _make_folder(self) -> None:
        """A listener that is started again goes on in its folder, with a file of its own."""
        out = self.out
        own_file = out / (TELEMETRY_FILE if self.upstream is None else _PROXY_LOG)
        try:
            is_restart = not self.command and is_private_folder(out) and own_file.exists()
            if not (is_restart or is_unused(out)):
                raise TurnclockError(f"{out}: is not empty, and a recording is never overwritten")
            make_private_folder(out)
        except OSError as error:
            raise TurnclockError(
                f"{out}: cannot be the recording's folder: {os_cause(error)}"
            ) from error

    def remove_if_empty(self) -> None:
        with suppress(OSError):
            for path in [path for path in self.out.iterdir() if not path.stat().st_size]:
                path.unlink()
            self.out.rmdir()

    def likely_cause(self) -> str:
        """Why nothing was recorded."""
        agent = self.agent
        if self.upstream:
            return (
                "no request for a reply came; the program must take its URL from "
                "ANTHROPIC_BASE_URL or OPENAI_BASE_URL"
            )
        if self.bodies:
            return "telemetry arrived, but none of it was about a model, a tool or an agent"
        if not self.command:
            return "nothing was sent to the receiver; it takes OTLP over HTTP, and not gRPC"
        if agent is None:
            return (
                "the command sent no telemetry. If it starts a known agent, add --agent NAME. "
                "A program of your own needs an OTLP/HTTP exporter, as in docs/record.md"
            )
        if agent.telemetry:
            return f"{agent.name} sent no telemetry; it ended early, or a setting overruled ours"
        return f"{agent.name} saved no log of a prompt in this folder"


def _next_name(path: Path) -> Path:
    numbered = (Path(f"{path}.{number}") for number in count(2))
    return next(own for own in chain([path], numbered) if not os.path.lexists(own))
