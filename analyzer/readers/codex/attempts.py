"""The failed attempts that Codex leaves out of its log, from its debug database (0.177)."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from turnclock.analyzer.model.errors import UnreadableLog
from turnclock.analyzer.readers.agent import Home
from turnclock.analyzer.sources import database

_FILES = Home(".codex", "logs_*.sqlite", "CODEX_HOME")
_HTTP, _STREAM = "codex_http_client::client", "codex_core::responses_retry"
_QUERY = f"""
    SELECT ts * 1000 + ts_nanos / 1000000 AS at, target FROM logs
    WHERE thread_id = ?1 AND ts >= ?2 / 1000 AND at >= ?2 AND (target = '{_STREAM}' OR
        target = '{_HTTP}' AND feedback_log_body GLOB '*/responses status=[45]*')
    ORDER BY at"""
# When the HTTP client gives up, the retry of the stream that follows notes the same failure.
_SAME_FAILURE_MS = 100


def unlogged_failures(
    home: Path, environment: Mapping[str, str], thread_id: str, since: int
) -> list[int]:
    failures: list[int] = []
    for path in _FILES.folders(home, environment)[-1:]:
        with suppress(UnreadableLog), database.opened(path, ("logs",)) as debug_log:
            for at, target in debug_log.execute(_QUERY, (thread_id, since)):
                if target == _HTTP or not failures or at - failures[-1] > _SAME_FAILURE_MS:
                    failures.append(at)
    return failures
