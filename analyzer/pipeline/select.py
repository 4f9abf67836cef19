"""Choosing the sessions that a command is about."""

from math import inf

from msgspec import Struct

from turnclock.analyzer.model.report import Skipped, ended_at, started_at
from turnclock.analyzer.pipeline.filters import Filters
from turnclock.analyzer.pipeline.group import Group
from turnclock.analyzer.pipeline.history.keeper import Keeper
from turnclock.analyzer.pipeline.load import Loaded, Loader
from turnclock.analyzer.pipeline.once import count_once
from turnclock.analyzer.pipeline.record import Source
from turnclock.analyzer.pipeline.saved import Saved, SavedFile
from turnclock.analyzer.pipeline.saved_once import saved_once

_CLOCK_SLACK_MS = 86_400_000  # An agent's clock and a file server's may differ, or use other zones.


class Choice(Struct, frozen=True):
    filters: Filters = Filters()
    include_copied: bool = False
    in_each_commit: bool = False


def select(
    groups: list[Group],
    saved: list[SavedFile],
    loader: Loader,
    keeper: Keeper | None,
    choice: Choice,
) -> tuple[list[Loaded | Saved], list[Skipped]]:
    """The sessions that pass the filters, oldest first, and those that a filter cannot place.

    The filters go by records. A log stays unread only if it was changed too long ago to matter,
    and the kept history does not lack it.
    """
    filters = choice.filters
    unread = {group: group.changed_at() + _CLOCK_SLACK_MS for group in groups}
    newest = max(unread.values(), default=0) - _CLOCK_SLACK_MS
    horizon = -inf if filters.ids else newest if filters.last else filters.since or -inf
    due = [
        g for g, changed in unread.items() if changed >= horizon or (keeper and not keeper.has(g))
    ]
    loaded: list[Loaded] = []
    while True:
        loaded += loader.load([Source(group) for group in due])
        for group in due:
            del unread[group]
        known = loaded + (keeper.stand_ins(loaded) if keeper else [])
        counted = sorted(count_once(known, loader, choice.include_copied), key=_order)
        sessions = saved_once(counted, saved, choice.in_each_commit)
        sessions.sort(key=lambda session: session.record["session"]["startedAt"] or "")
        indexes, unplaced = filters.choose([session.record for session in sessions])
        chosen = [sessions[index] for index in indexes]
        horizon = _horizon(known, chosen, filters) if unread else inf
        if not (due := [group for group, changed in unread.items() if changed >= horizon]):
            break
    if keeper:
        keeper.keep(count_once(known, loader, False) if choice.include_copied else counted, loaded)
    return chosen, unplaced


def _horizon(loaded: list[Loaded], chosen: list[Loaded | Saved], filters: Filters) -> float:
    """Files that were last changed before this time cannot alter the choice.

    For `--last`, only a session that ends later can win. A fork's parent may be older than the
    fork, so this goes back to the earliest start among the sessions in question.
    """
    earliest = filters.since or -inf
    if filters.last and chosen and chosen[0].record["timing"]["requests"] != 0:
        earliest = ended_at(chosen[0].record)
    starts = [started_at(s.record) or 0 for s in loaded if ended_at(s.record) >= earliest]
    return min([earliest, *starts])


def _order(session: Loaded) -> tuple[str, str, int]:
    identity = session.record["session"]
    return identity["startedAt"] or "", identity["path"], session.place
