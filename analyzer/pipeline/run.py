"""The pipeline that every command uses: discover, read, record, store, select and price."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from msgspec import Struct, field

from turnclock.analyzer.metrics.totals import report_of
from turnclock.analyzer.model.clock import now_ms
from turnclock.analyzer.model.errors import TurnclockError
from turnclock.analyzer.model.report import Commit, SessionReport, Skipped, ended_at
from turnclock.analyzer.model.selection import Selection
from turnclock.analyzer.model.session import Session
from turnclock.analyzer.pipeline.discover import Paths, discover
from turnclock.analyzer.pipeline.filters import Filters
from turnclock.analyzer.pipeline.group import group
from turnclock.analyzer.pipeline.history.keeper import Keeper
from turnclock.analyzer.pipeline.load import Loaded, Loader
from turnclock.analyzer.pipeline.price import Findings, priced, priced_all
from turnclock.analyzer.pipeline.price_list import Prices
from turnclock.analyzer.pipeline.prompts import Prompts
from turnclock.analyzer.pipeline.record import Source
from turnclock.analyzer.pipeline.saved import Saved, open_saved
from turnclock.analyzer.pipeline.select import Choice, select
from turnclock.analyzer.pipeline.store import Store
from turnclock.analyzer.readers.agent import Format
from turnclock.analyzer.sources.walk import label_of
from turnclock.analyzer.wording.units import counted

_RECENT_MS = 1_800_000


class Query(Struct, frozen=True):
    filters: Filters = Filters()
    prices: Prices = field(default_factory=Prices)
    with_text: bool = False
    """Every session's report holds its prompts, questions, call summaries and error texts."""
    with_changes: bool = False
    """The report has the findings of all its sessions together."""
    with_running: bool = False
    """A session that is shown alone says what its agent is doing, if that is still running."""
    include_copied: bool = False
    in_each_commit: bool = False
    """A session that was saved for several commits counts in each of them."""
    commit: Commit | None = None
    """The sessions that are read from logs get this commit."""
    expects_logs_in_each_path: bool = True
    """A folder without any log is listed as skipped."""
    forced: Format | None = None
    jobs: int = 1
    cache_folder: Path | None = None
    keeper: Keeper | None = None
    """With it, the sessions are kept, and kept ones stand in for logs that are gone."""
    prompts: Prompts = field(default_factory=Prompts)
    """It remembers the prompts that were read, for the next time that this query is run."""
    progress: Callable[[int, int], None] = lambda done, total: None


def profile(paths: Paths, query: Query) -> Selection:
    """Raises `TurnclockError` if no session can be read, or none passes the filters."""
    keeper = query.keeper
    with closing(Store(query.cache_folder)) as store:
        found = discover(paths, query.forced, store)
        groups = group(found.logs, store)
        files = found.saved + (found.saved_beside_logs if query.in_each_commit else [])
        saved = [open_saved(f, n if files[1:] else None) for n, f in enumerate(files, 1)]
        # The loader reads a group into records and stores them, once `select` asks for that group.
        # A single session is nearly always shown with its text.
        loader = Loader(store, query.jobs, query.progress, query.with_text or len(groups) == 1)
        choice = Choice(query.filters, query.include_copied, query.in_each_commit)
        chosen, unplaced = select(groups, saved, loader, keeper, choice)
        skipped = [*loader.skipped.values(), *found.skipped, *(keeper.skipped if keeper else ())]
        if not chosen:
            has_some = len(groups) > len(skipped) or keeper or any(own.sessions for own in saved)
            is_filtered = query.filters != Filters() and bool(has_some)
            skipped += [item for file in saved if not file.sessions for item in file.skipped]
            raise TurnclockError(_why_nothing(paths, is_filtered, unplaced or skipped))
        logs = {index: own for index, own in enumerate(chosen) if isinstance(own, Loaded)}
        if query.with_text:
            loader.add_text(logs.values())
        records = {index: own.record for index, own in logs.items()}
        reports = iter(priced_all([*records.values()], query.prices, store))
        sessions = [own.record if isinstance(own, Saved) else next(reports) for own in chosen]
        if query.with_running and len(chosen) == 1 and logs:
            _add_running(sessions[0], store)
    if query.commit:
        for index in logs:
            sessions[index]["session"] = {**sessions[index]["session"], **query.commit}
    if query.expects_logs_in_each_path:
        skipped += [{"path": label_of(p), "reason": "holds no session log"} for p in found.barren]

    # `view` asks for a session again and again, and what its agent does may have changed by then.
    just_looked_at = {0} if len(chosen) == 1 else set()

    def session_with_text(index: int) -> SessionReport:
        if index not in logs:
            return sessions[index]
        loader.add_text([logs[index]])
        session = priced(logs[index].record, query.prices)
        if index in just_looked_at:
            just_looked_at.remove(index)
            if running := sessions[index].get("running"):
                session["running"] = running
        elif query.with_running:
            _add_running(session, store)
        return session

    findings = Findings(sessions, records, query.prices)
    skipped += [*unplaced, *(item for file in saved for item in file.skipped)]
    report = report_of(sessions, sorted(skipped, key=lambda item: item["path"]))
    if query.with_changes:
        as_saved = next((file.changes for file in saved if file.sessions == chosen), None)
        report["findings"] = as_saved or findings.among(report, range(len(sessions)))
    unread = [] if query.in_each_commit else [file.label for file in found.saved_beside_logs]
    return Selection(
        report,
        session_with_text,
        has_saved=len(logs) < len(chosen),
        unread_reports=unread,
        changes_in=findings.among,
        conversation=lambda index: logs[index].conversation() if index in logs else None,
        prompts=lambda: query.prompts.of(logs, query.jobs),
    )


def _add_running(session: SessionReport, store: Store) -> None:
    identity = session["session"]
    # After a finished turn, subagents or a hook may still be at work.
    may_be_busy = identity["ending"] == "unfinished" or now_ms() - ended_at(session) < _RECENT_MS
    if may_be_busy and (log := Path(identity["path"])).is_file():
        from turnclock.analyzer.pipeline.running.activity import activity_in

        if activity := activity_in(log, identity["id"], store):
            session["running"] = activity


def conversation(log: Path, prices: Prices) -> tuple[SessionReport, Session]:
    """The report on a live run's last session, and that session with the whole of its text."""
    report = profile([log], Query(prices=prices, with_text=True)).report["sessions"][-1]
    sessions = (s for own in group(discover([log]).logs, Store()) for s in Source(own).sessions())
    return report, [session for session in sessions if session.id == report["session"]["id"]][-1]


def _why_nothing(paths: Paths, is_filtered: bool, skipped: list[Skipped]) -> str:
    causes = ["the filters leave none of the sessions"] if is_filtered else []
    if skipped:
        first = min(skipped, key=lambda item: item["path"])
        more = f" (and {counted(len(skipped) - 1, 'more file')})" if len(skipped) > 1 else ""
        causes.append(f"{first['path']}: {first['reason']}{more}")
    return "; ".join(causes) or f"no session logs in {', '.join(map(str, paths))}"
