"""Findings as the changes to make, for one session or for a history."""

from collections import Counter
from collections.abc import Sequence

from turnclock.analyzer.metrics.findings import EMPTY_STOP, FAILED_REQUESTS
from turnclock.analyzer.metrics.findings.pool import Stake
from turnclock.analyzer.model.report import (
    Change,
    Place,
    Report,
    SessionReport,
    shortened,
    threads,
)
from turnclock.analyzer.output.views.document import Note
from turnclock.analyzer.wording.units import about_dollars, counted, duration

FINDINGS = "Findings, and what each remedy would have saved"
TO_CHANGE = "What to change, and what it would have saved"
_MOST_CHANGES = 3


def best(changes: list[Change], report: Report) -> list[Change]:
    """The best saving of time and that of money come first, and then other kinds of change."""
    stake = Stake.of_all(report)
    # A failure that spoilt a run is worth fixing, although that saves nothing.
    has_failed = any(session["session"]["ending"] == "error" for session in report["sessions"])
    spoiling = (EMPTY_STOP, FAILED_REQUESTS) if has_failed else (EMPTY_STOP,)
    failures = [change for change in changes if change["code"] in spoiling]
    for_time = [change for change in changes if stake.is_worth_time(change["savesMs"])]
    for_money = [change for change in changes if stake.is_worth_money(change["savesUsd"])]
    leading = [change for change in changes if change in (*for_time[:1], *for_money[:1])]
    worthy = [change for change in changes if change in for_time or change in for_money]
    codes = [change["code"] for change in worthy]
    firsts = [change for index, change in enumerate(worthy) if change["code"] not in codes[:index]]
    chosen: list[Change] = []
    for change in (*leading, *failures[:1], *firsts, *worthy):
        if change not in chosen:
            chosen.append(change)
    return chosen[:_MOST_CHANGES]


def change_notes(
    changes: list[Change], sessions: Sequence[SessionReport], stake: Stake
) -> list[Note]:
    places, notes = Places(sessions), []
    has_several_agents = len({session["session"]["agent"] for session in sessions}) > 1
    for change in changes:
        session, where = sessions[change["worst"]["session"]], places.name(change["worst"])
        if change["sessions"] > 1:
            where = f"{counted(change['sessions'], 'session')}, worst {where}"
        if has_several_agents:
            where = f"{session['session']['agent']}, {where}"
        text = f"{change['message']} · {where}"
        notes.append(Note(text, "plain", saving(change, stake), change["remedy"]))
    return notes


def saving(change: Change, stake: Stake) -> str:
    """A saving of cents is left out beside one of minutes, and the other way round."""
    ms, usd = change["savesMs"], change["savesUsd"]
    is_worth = stake.is_worth(ms, usd)
    parts = []
    if stake.is_worth_time(ms) or (ms and not is_worth):
        parts.append(f"≈{duration(ms)}")
    if stake.is_worth_money(usd):
        parts.append(f"≈{about_dollars(usd)}")
    return ", ".join(parts)


class Places:
    """Names a line of a log in the shortest way that `report` can open."""

    def __init__(self, sessions: Sequence[SessionReport]) -> None:
        self._is_single = len(sessions) == 1
        self._main_path = sessions[0]["session"]["path"]
        family = (thread for session in sessions for thread in threads(session))
        ids = (thread["session"]["id"] or "" for thread in family)
        self._uses = Counter(form for whole in ids for form in _forms_of(whole))

    def log(self, whole_id: str | None, path: str) -> str:
        return next((form for form in _forms_of(whole_id or "") if self._uses[form] == 1), path)

    def line(self, whole_id: str | None, path: str, line: int) -> str:
        if self._is_single and path == self._main_path:
            return f"line {line}"
        return f"{self.log(whole_id, path)}:{line}"

    def name(self, place: Place) -> str:
        return self.line(place["id"], place["path"], place["line"])


def _forms_of(whole_id: str) -> list[str]:
    """The short form, and then the whole id for sessions that share it."""
    return list(filter(None, dict.fromkeys((shortened(whole_id), whole_id))))
