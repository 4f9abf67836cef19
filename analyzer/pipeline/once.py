"""Counting each piece of work once, where several groups hold it."""

import re
from collections import defaultdict
from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from turnclock.analyzer.model.report import ended_at
from turnclock.analyzer.pipeline.group import Group
from turnclock.analyzer.pipeline.reduce import Profile
from turnclock.analyzer.readers import agent_name


class Entry(Struct, eq=False):
    """A session, and where to read it again."""

    group: Group
    index: int
    profile: Profile
    taken: set[int] = set()

    @property
    def identity(self) -> tuple[str, str | None]:
        return agent_name(self.profile.report), self.profile.report["session"]["id"]

    @property
    def order(self) -> tuple[str, str, int]:
        identity = self.profile.report["session"]
        return identity["startedAt"] or "", identity["path"], self.index


def count_once(entries: list[Entry], read_again: Callable[[Entry], Profile] | None) -> list[Entry]:
    """`read_again` gives a session without its `taken` requests. Without it, copies stay."""
    entries = _without_doubled_exports(_without_doubled_streams(entries))
    return _without_copies([*map(replace, entries)], read_again) if read_again else entries


def _without_doubled_streams(entries: list[Entry]) -> list[Entry]:
    """Where a session's stream and its saved log are both here, the log says more."""
    saved = {e.identity for e in entries if not e.profile.is_stream and e.identity[1]}
    return [e for e in entries if not e.profile.is_stream or e.identity not in saved]


def _without_doubled_exports(entries: list[Entry]) -> list[Entry]:
    """An export names a session by its id, with a number added where ids repeat."""

    def name(entry: Entry) -> tuple[str, str | None]:
        identity = entry.profile.report["session"]
        began = (
            identity["startedAt"] if entry.profile.report["timing"]["wallMs"] is not None else None
        )
        return re.sub(r"#\d+$", "", identity["id"] or "session"), began

    originals = {name(entry) for entry in entries if not entry.profile.is_export}
    return [e for e in entries if not e.profile.is_export or name(e) not in originals]


def _without_copies(entries: list[Entry], read_again: Callable[[Entry], Profile]) -> list[Entry]:
    """Shared work belongs to the log that is no fork, or else to the session that ended first."""
    last_end: dict[tuple[str, str | None], int] = defaultdict(int)
    for entry in entries:
        last_end[entry.identity] = max(last_end[entry.identity], ended_at(entry.profile.report))

    def claim(entry: Entry) -> tuple[object, ...]:
        profile, (_, path, index) = entry.profile, entry.order
        # Of two files of one session, the longer is the later state.
        return (profile.forked, last_end[entry.identity], -len(profile.fingerprints), path, index)

    owned: set[int] = set()
    kept = []
    for entry in sorted(entries, key=claim):
        prints = entry.profile.fingerprints
        entry.taken = owned.intersection(prints)
        owned.update(prints)
        if entry.taken and entry.taken.issuperset(prints):
            continue
        if entry.taken:
            entry.profile = read_again(entry)
        kept.append(entry)
    return kept
