"""Whether a log of pi or of a fork shows every failed attempt."""

from turnclock.analyzer.readers.pi.records import Message


class Retries:
    """pi stopped retrying inside its HTTP client in 0.76, and logs no version.

    So a later version is known by fields that came after that: `durationMs` or `rawStopReason`.
    OpenClaw has neither, but shows the failures of each run whose start and end are logged.
    """

    def __init__(self) -> None:
        self.logs_durations = self._has_proof = self._lacks_proof = self._is_in_run = False
        self._failed_in: str | None = None
        """Which of OpenClaw's two records has shown the failure of its run, if one has."""

    @property
    def are_hidden(self) -> bool:
        return not self.logs_durations and (self._lacks_proof or not self._has_proof)

    def note_run(self, begins: bool) -> None:
        self._is_in_run = begins
        self._failed_in = None if begins else self._failed_in

    def note_reply(self, message: Message) -> None:
        self.logs_durations |= message.durationMs is not None
        is_fork = message.duration is not None  # oh-my-pi still retries inside its client.
        is_known = self._is_in_run or (message.rawStopReason is not None and not is_fork)
        self._has_proof |= is_known
        self._lacks_proof |= not is_known and message.stopReason not in ("error", "aborted")

    def is_repeat(self, message: Message, record: str) -> bool:
        """OpenClaw logs a final failure both as a message and with the end of its run."""
        if message.stopReason != "error":
            return False
        earlier, self._failed_in = self._failed_in, record
        return earlier not in (None, record)
