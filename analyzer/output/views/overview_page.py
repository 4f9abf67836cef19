"""The page of many sessions. `view` narrows it, so each session's share is worked out only once."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, cached_property, lru_cache
from pathlib import PureWindowsPath

from turnclock.analyzer.metrics.days import Day, days_of
from turnclock.analyzer.metrics.narrowing import Match, Narrowing, Searchable
from turnclock.analyzer.metrics.overview import Grouping, mean_times
from turnclock.analyzer.metrics.totals import report_of
from turnclock.analyzer.model.links import link, span_id
from turnclock.analyzer.model.report import Report, SessionReport, short_id
from turnclock.analyzer.model.selection import Selection
from turnclock.analyzer.model.table import column
from turnclock.analyzer.output.views.answer import caveats
from turnclock.analyzer.output.views.commits import shift_notes
from turnclock.analyzer.output.views.document import (
    Block,
    Cell,
    Choices,
    Document,
    Folded,
    Later,
    Lead,
    Note,
    Notes,
    Table,
)
from turnclock.analyzer.output.views.first_screen import first_screen
from turnclock.analyzer.output.views.groups import group_tables
from turnclock.analyzer.output.views.listing import (
    FIGURES,
    dots,
    figure_cells,
    in_list_order,
    linked,
)
from turnclock.analyzer.output.views.overview import about, all_figures, left_out, usual_tables
from turnclock.analyzer.output.views.parts import marked, name_of
from turnclock.analyzer.output.views.table_links import add_links
from turnclock.analyzer.output.views.trends import cell_of, ranked_models, trends
from turnclock.analyzer.wording.clip import clipped
from turnclock.analyzer.wording.units import UNKNOWN, counted, duration

_MOST_CELLS = 10_000
_FIRST_MATCHES, _NAME_CHARS = 5, 40
_BEFORE_MATCH_CHARS, _MATCH_CHARS = 40, 140
_TO_NARROW = (
    "To narrow these figures or to search the prompts, open the same logs with turnclock view."
)


class OverviewPage:
    def __init__(self, selection: Selection) -> None:
        self._selection, self._sessions = selection, selection.report["sessions"]
        self._days = list(map(days_of, self._sessions))
        self._models = ranked_models([day for own in self._days for day in own])
        self._has_trends = len({day.date for own in self._days for day in own} - {None}) > 1
        self._cell = lru_cache(_MOST_CELLS)(cell_of)
        self._row = cache(self._new_row)
        self.linked = linked(selection)

    def saved(self, by: Grouping | None) -> Document:
        report, sessions = self._selection.report, self._sessions
        blocks: list[Block] = [Notes("", list(caveats(report)))]
        blocks += [shift_notes(report["groups"])] if by == "commit" else []
        blocks += first_screen(report, report["findings"])
        if by:
            tables = group_tables(by, report["groups"], sessions)
            if by != "commit":
                add_links(tables, by, report["groups"], sessions)
            blocks += tables
        days = [day for own in self._days for day in own if self._has_trends]
        blocks += trends(days, self._models, by if by in ("day", "week", "month") else None)
        blocks += [self._list(range(len(sessions)), {}), Notes("", [Note(_TO_NARROW, "dim")])]
        blocks += _rest(report, with_tables=by is None)
        return Document(
            counted(len(sessions), "session"), about(sessions), blocks, linked=self.linked
        )

    def narrowed(self, choice: Narrowing) -> Document:
        """The totals and findings are those of whole sessions. The trends keep to the choice."""
        indexes = [i for i, own in enumerate(self._sessions) if choice.passes(own, self._days[i])]
        matches = self._matches(indexes, choice.find) if choice.find.strip() else {}
        indexes = list(matches) if choice.find.strip() else indexes
        title = counted(len(self._sessions), "session")
        title = title if choice == Narrowing() else f"{len(indexes):,} of {title}"
        if not indexes:
            return Document(title, "", [self._choices, Notes("", [Note("No session matches.")])])
        report = self._part(indexes)
        days = [day for index in indexes for day in self._days[index]]
        shown = list(filter(choice.includes, days)) if self._has_trends else []
        blocks: list[Block] = [
            self._choices,
            self._first_matches(matches),
            Notes("", [*caveats(report), *_beyond(choice, days)]),
            *first_screen(
                report, report["findings"], _against_the_rest(report, self._selection.report)
            ),
            *trends(shown, self._models, only=choice.model, make_cell=self._cell),
            Later(lambda: [self._list(indexes, matches), *_rest(report, with_tables=True)]),
        ]
        return Document(title, about(report["sessions"]), blocks)

    def _part(self, indexes: list[int]) -> Report:
        if len(indexes) == len(self._sessions):
            return self._selection.report
        report = report_of([self._sessions[i] for i in indexes], self._selection.report["skipped"])
        report["findings"] = self._selection.changes_in(report, indexes)
        return report

    @cached_property
    def _choices(self) -> Choices:
        agents = {session["session"]["agent"] for session in self._sessions}
        projects = Counter(filter(None, (own["session"]["project"] for own in self._sessions)))
        ranked = [project for project, _ in projects.most_common()]
        return Choices(sorted(agents), ranked, sorted(self._models))

    @cached_property
    def _texts(self) -> list[Searchable]:
        """A session without a log is searched in the pieces of text that its report holds."""
        whole, texts = self._selection.prompts(), []
        for index, session in enumerate(self._sessions):
            identity, starts = session["session"], column(session["turns"], "prompt")
            title, *prompts = whole.get(index) or [identity["title"] or "", *starts]
            names = title, identity["id"]
            texts.append(Searchable([" ".join(filter(None, names)), *(p or "" for p in prompts)]))
        return texts

    def _matches(self, indexes: list[int], typed: str) -> dict[int, Match]:
        return {index: match for index in indexes if (match := self._texts[index].find(typed))}

    def _first_matches(self, matches: Mapping[int, Match]) -> Notes:
        """The newest. The list of sessions further down has them all."""
        notes = []
        for index in sorted(matches, reverse=True)[:_FIRST_MATCHES]:
            session, turn = self._sessions[index], matches[index].turn
            found = _excerpt(session, matches[index])
            name = clipped(name_of(session), _NAME_CHARS) + (f", turn {turn}" if turn else "")
            day = self._days[index][0].date or UNKNOWN
            notes.append(Note(found.text, label=day, leads=[Lead(name, found.link or "")]))
        more = f" ({len(matches) - len(notes):,} more are listed under Sessions)"
        return Notes("Newest matches" + more * (len(matches) > len(notes)), notes)

    def _list(self, indexes: Sequence[int], matches: Mapping[int, Match]) -> Table:
        order = [indexes[place] for place in in_list_order([self._sessions[i] for i in indexes])]
        rows = [self._row(index) for index in order]
        columns = ["Session", "Agent", "Project", *FIGURES, "Id"]
        if matches:
            found = (_excerpt(self._sessions[index], matches[index]) for index in order)
            rows = [[row[0], own, *row[1:]] for row, own in zip(rows, found, strict=True)]
            columns.insert(1, "Match")
        links = [link(self._sessions[index]) for index in order]
        return Table("Sessions", columns, rows, links=links, is_list=True)

    def _new_row(self, index: int) -> list[str | Cell]:
        session = self._sessions[index]
        identity = session["session"]
        project = PureWindowsPath(identity["project"] or "").name  # It knows both kinds of slash.
        names = name_of(session), identity["agent"], project
        return [*names, *figure_cells(session), short_id(session)]


def _excerpt(session: SessionReport, match: Match) -> Cell:
    start = match.text.rfind(" ", 0, max(0, match.start - _BEFORE_MATCH_CHARS)) + 1
    start = max(start, match.start - 2 * _BEFORE_MATCH_CHARS)
    text = "…" * bool(start) + clipped(match.text[start : start + 2 * _MATCH_CHARS], _MATCH_CHARS)
    turn = span_id(0, ("turn", match.turn)) if match.turn else ""
    return Cell(text, link=link(session, turn), is_text=True)


def _beyond(choice: Narrowing, days: list[Day]) -> Iterator[Note]:
    """What the totals hold although it lies outside the choice, since sessions count whole."""
    dates = Narrowing(since=choice.since, until=choice.until)
    if ms := sum([day.figures["activeMs"] or 0 for day in days if not dates.includes(day)]):
        yield Note(f"These sessions count whole, with {duration(ms)} of work on other days.", "dim")
    uses = (use for day in days for model, use in day.models.items() if model != choice.model)
    if choice.model and (count := sum([len(use.requests.column("durationMs")) for use in uses])):
        others = f"{counted(count, 'request')} to other models"
        yield Note(f"These sessions count whole, with {others}.", "dim")


def _against_the_rest(part: Report, whole: Report) -> Iterator[Note]:
    """Tells a time in which the agent was slow from one in which it only had more to do."""
    chosen = set(map(id, part["sessions"]))
    others = [session for session in whole["sessions"] if id(session) not in chosen]
    if not others:
        return
    pairs = zip(
        ("a request", "a tool call"), mean_times(part["sessions"]), mean_times(others), strict=True
    )
    said = [
        f"{what} took {marked(*a)} against {marked(*b)}" for what, a, b in pairs if a[0] and b[0]
    ]
    if said:
        rest = counted(len(others), "other session")
        yield Note(f"Compared with the {rest}, {' and '.join(said)}, on average.")


def _rest(report: Report, with_tables: bool) -> list[Block]:
    sessions, blocks = report["sessions"], list[Block]()
    for table, by, groups in usual_tables(sessions) if with_tables else ():
        add_links([table], by, groups, sessions)
        blocks.append(table)
    by_agent: dict[str, list[SessionReport]] = defaultdict(list)
    for session in sessions:
        by_agent[session["session"]["agent"]].append(session)
    blocks += dots("Active time", "active-time", sorted(by_agent.items()))
    blocks += dots("Peak context", "peak-context", sorted(by_agent.items()))
    return [*blocks, Folded("All figures", [all_figures(report)]), *left_out(report)]
