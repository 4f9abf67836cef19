"""The short answer as a page gives it, with a link behind each figure and finding."""

from collections.abc import Iterable

from turnclock.analyzer.metrics.findings.pool import Stake
from turnclock.analyzer.model.report import Change, Report
from turnclock.analyzer.output.views.answer import verdict
from turnclock.analyzer.output.views.answer_rows import rows
from turnclock.analyzer.output.views.behind import Behind, place_link
from turnclock.analyzer.output.views.changes import TO_CHANGE, best, saving
from turnclock.analyzer.output.views.document import Block, Folded, Lead, Note, Notes
from turnclock.analyzer.output.views.parts import bar, name_of
from turnclock.analyzer.wording.clip import clipped
from turnclock.analyzer.wording.units import counted

_TITLE_CHARS = 50


def first_screen(
    report: Report, changes: list[Change], more_answer: Iterable[Note] = ()
) -> list[Block]:
    bars, facts = bar(report["sessions"], is_brief=True), rows(report, changes)
    behind = Behind(report["sessions"])
    for own in bars:
        own.links = behind.phase_links((key for key, _, _ in own.parts))
    facts.leads = behind.row_leads()
    chosen = best(changes, report)
    rest = [_finding(change, report) for change in changes if change not in chosen]
    more = counted(len(rest), "more finding" if chosen else "small finding")
    return [
        Notes("", [verdict(report), *more_answer]),
        *bars,
        facts,
        Notes(TO_CHANGE, [_finding(change, report) for change in chosen]),
        Folded(more, [Notes("", rest)]),
    ]


def _finding(change: Change, report: Report) -> Note:
    sessions, place = report["sessions"], change["worst"]
    session, text, example = sessions[place["session"]], change["message"], f"line {place['line']}"
    if len(sessions) > 1:
        text += f", in {counted(change['sessions'], session['session']['agent'] + ' session')}"
        example = f"example: {clipped(name_of(session), _TITLE_CHARS)}, {example}"
    return Note(
        text,
        label=saving(change, Stake.of_all(report)),
        advice=change["remedy"],
        heading=_name(change),
        leads=[Lead(example, place_link(session, place))],
    )


def _name(change: Change) -> str:
    """Such as "Slow command: npm test". Some kinds have a subject that only repeats their name."""
    kind, subject = change["code"].replace("-", " "), change["subject"] or ""
    return kind.capitalize() if kind.endswith(subject) else f"{kind.capitalize()}: {subject}"
