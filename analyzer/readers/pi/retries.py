"""Whether a log of pi or of a fork shows every failed attempt."""

from msgspec.structs import replace

from turnclock.analyzer.model.session import BlindSpot
from turnclock.analyzer.readers.pi.records import Message
from turnclock.analyzer.readers.thread import hidden_retries

_HIDDEN = hidden_retries("pi before 0.76 and some of its forks do not log errors that they retried")
_DROPPED = BlindSpot(
    "hidden-empty-replies",
    ("requests", "emptyStops", "totalTokens", "costUsd"),
    "oh-my-pi retries a reply of no tokens, and logs neither it nor its usage",
)
_RETRIES_IF_EMPTY = 2


class Retries:
    """pi stopped retrying inside its HTTP client in 0.76, and logs no version.

    So a later version is known by fields that came after that: `durationMs` or `rawStopReason`.
    OpenClaw has neither, but shows the failures of each run whose start and end are logged.
    """

    def __init__(self) -> None:
        self.logs_durations = self._has_proof = self._lacks_proof = self._is_in_run = False
        self._is_oh_my_pi = False
        self._failed_in: str | None = None
        """Which of OpenClaw's two records has shown the failure of its run, if one has."""

    def blind_spots(self, requests: int) -> list[BlindSpot]:
        if self.logs_durations or (self._has_proof and not self._lacks_proof):
            return []
        dropped = replace(_DROPPED, requests=_RETRIES_IF_EMPTY * requests)
        return [_HIDDEN, dropped] if self._is_oh_my_pi else [_HIDDEN]

    def note_run(self, begins: bool) -> None:
        self._is_in_run = begins
        self._failed_in = None if begins else self._failed_in

    def note_reply(self, message: Message) -> None:
        self.logs_durations |= message.durationMs is not None
        self._is_oh_my_pi |= message.duration is not None  # It still retries inside its client.
        is_known = self._is_in_run or (message.rawStopReason is not None and not self._is_oh_my_pi)
        self._has_proof |= is_known
        self._lacks_proof |= not is_known and message.stopReason not in ("error", "aborted")

    def is_repeat(self, message: Message, record: str) -> bool:
        """OpenClaw logs a final failure both as a message and with the end of its run."""
        if message.stopReason != "error":
            return False
        earlier, self._failed_in = self._failed_in, record
        return earlier not in (None, record)
