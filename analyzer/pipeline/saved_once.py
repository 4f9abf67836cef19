"""Counting a session once, where several saved reports or a log hold it."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePath

from turnclock.analyzer.model.report import Figures, ended_at, is_redacted
from turnclock.analyzer.pipeline.extent import has_as_much, name_of
from turnclock.analyzer.pipeline.load import Loaded
from turnclock.analyzer.pipeline.saved import Saved, SavedFile


def saved_once(
    logs: list[Loaded], files: list[SavedFile], in_each_commit: bool
) -> list[Loaded | Saved]:
    """Of several states of a session the fullest counts, and a log if that is as full.

    With `in_each_commit`, a session counts again in each commit for which it was saved.
    """
    sources: list[Sequence[Loaded | Saved]] = [logs, *(file.sessions for file in files)]
    earlier: dict[object, list[Loaded | Saved]] = defaultdict(list)
    dropped: set[Loaded | Saved] = set()
    for sessions in sources if files else ():
        keys = [_key(session.record, in_each_commit) for session in sessions]
        for key, session in zip(keys, sessions, strict=True):
            for other in (own for own in earlier.get(key, ()) if own not in dropped):
                if _is_same_run(session.record, other.record):
                    dropped.add(other if _is_fuller(session, other) else session)
                    break
        # The sessions of one source have already been found to be different runs.
        for key, session in zip(keys, sessions, strict=True):
            earlier[key].append(session)
    return [session for sessions in sources for session in sessions if session not in dropped]


def _key(record: Figures, in_each_commit: bool) -> object:
    identity = record["session"]
    if not (identity["id"] and identity["startedAt"]):
        return id(record)  # Nothing shows that another session is the same.
    return name_of(record), identity["startedAt"], in_each_commit and identity.get("commit")


def _is_same_run(one: Figures, other: Figures) -> bool:
    """Scripted runs under a fake clock share their id and their start, but not their file."""
    if _progress(one) == _progress(other):
        return True
    names = {PurePath(record["session"]["path"]).name for record in (one, other)}
    may_share_a_log = len(names) == 1 or is_redacted(one) or is_redacted(other)
    return may_share_a_log and (has_as_much(one, other) or has_as_much(other, one))


def _is_fuller(session: Loaded | Saved, earlier: Loaded | Saved) -> bool:
    if isinstance(earlier, Loaded):
        return not has_as_much(earlier.record, session.record)
    return _progress(session.record) > _progress(earlier.record)


def _progress(record: Figures) -> tuple[int, int, int]:
    totals = record["withSubagents"]
    return ended_at(record), totals["requests"] or 0, totals["totalTokens"] or 0
