"""The whole prompts of many sessions, for a search. They are kept in memory, and never stored."""

from collections.abc import Mapping

from turnclock.analyzer.metrics.turns import turns_of
from turnclock.analyzer.pipeline.load import Loaded
from turnclock.analyzer.pipeline.record import Source
from turnclock.analyzer.pipeline.workers import read_all
from turnclock.analyzer.readers.excerpts import without_additions
from turnclock.analyzer.sources.secrets import masked


class Prompts:
    """A log is read again only if its session has got another turn."""

    def __init__(self) -> None:
        self._known: dict[object, list[str]] = {}

    def of(self, logs: Mapping[int, Loaded], jobs: int) -> dict[int, list[str]]:
        """For each session, its own title and then the prompt of each turn."""
        keys = {index: _key(own) for index, own in logs.items() if not own.is_archived}
        missing = {keys[index]: logs[index] for index in keys if keys[index] not in self._known}
        sources = list(dict.fromkeys(own.source for own in missing.values()))
        read = dict(read_all(sources, _texts_in, jobs))
        for key, own in missing.items():
            self._known[key] = next(iter(read[own.source][own.place :]), [])
        self._known = {key: self._known[key] for key in keys.values()}
        return {index: self._known[key] for index, key in keys.items()}


def _key(session: Loaded) -> object:
    identity = session.record["session"]
    names = identity["path"], identity["id"], identity["title"]
    return names, session.place, session.record["turns"]["line"]


def _texts_in(source: Source) -> list[list[str]]:
    texts = []
    for session in source.sessions():
        typed = (turn.prompt.whole or "" for turn in turns_of(session) if turn.is_real)
        own = [session.title or "", *map(without_additions, typed)]
        texts.append([" ".join(masked(text).split()) for text in own])
    return texts
