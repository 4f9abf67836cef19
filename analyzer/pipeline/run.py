"""The pipeline that every command uses: discover, read, record, store, select and price."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from msgspec import Struct, field

from turnclock.analyzer.metrics.totals import report_of
from turnclock.analyzer.model.errors import TurnclockError
from turnclock.analyzer.model.report import SessionReport, Skipped
from turnclock.analyzer.model.selection import Selection
from turnclock.analyzer.model.session import Session
from turnclock.analyzer.pipeline.discover import Paths, discover
from turnclock.analyzer.pipeline.filters import Filters
from turnclock.analyzer.pipeline.group import group
from turnclock.analyzer.pipeline.load import Loaded, Loader
from turnclock.analyzer.pipeline.price import look_up_prices, priced
from turnclock.analyzer.pipeline.price_list import Prices
from turnclock.analyzer.pipeline.select import select
from turnclock.analyzer.pipeline.store import Store
from turnclock.analyzer.readers.agent import Format
from turnclock.analyzer.sources.walk import label_of
from turnclock.analyzer.wording.units import counted


class Query(Struct, frozen=True):
    filters: Filters = Filters()
    prices: Prices = field(default_factory=Prices)
    with_text: bool = False
    """Every session's report holds its prompts, questions, call summaries and error texts."""
    include_copied: bool = False
    expects_logs_in_each_path: bool = True
    """A folder without any log is listed as skipped."""
    forced: Format | None = None
    jobs: int = 1
    cache_folder: Path | None = None
    progress: Callable[[int, int], None] = lambda done, total: None


def profile(paths: Paths, query: Query) -> Selection:
    """Raises `TurnclockError` if no session can be read, or none passes the filters."""
    with closing(Store(query.cache_folder)) as store:
        chosen, skipped, loader = _chosen(paths, query, store)
        if query.with_text:
            loader.add_text(chosen)
        with query.prices.remembered_in(store):
            sessions = [priced(session.record, query.prices) for session in chosen]
            # A request's own cost is worked out only if it is shown, when the store has closed.
            for session in chosen if len(chosen) > 1 else ():
                look_up_prices(session.record, query.prices)

    def with_text(index: int) -> SessionReport:
        loader.add_text([chosen[index]])
        return priced(chosen[index].record, query.prices)

    return Selection(report_of(sessions, skipped), with_text)


def conversation(log: Path, prices: Prices) -> tuple[SessionReport, Session]:
    """The report on a log's last session, and that session with the whole of its text."""
    (*_, last), _, _ = _chosen([log], Query(with_text=True), Store())
    return priced(last.record, prices), last.source.sessions()[last.place]


def _chosen(paths: Paths, query: Query, store: Store) -> tuple[list[Loaded], list[Skipped], Loader]:
    found = discover(paths, query.forced, store)
    groups = group(found.logs, store)
    # A single session is nearly always shown with its text.
    loader = Loader(store, query.jobs, query.progress, query.with_text or len(groups) == 1)
    chosen, unplaced = select(groups, loader, query.filters, query.include_copied)
    skipped = [*loader.skipped.values(), *found.skipped]
    if not chosen:
        is_filtered = query.filters != Filters() and len(groups) > len(skipped)
        raise TurnclockError(_why_nothing(paths, is_filtered, unplaced or skipped))
    if query.expects_logs_in_each_path:
        skipped += [{"path": label_of(p), "reason": "holds no session log"} for p in found.barren]
    return chosen, sorted(skipped + unplaced, key=lambda item: item["path"]), loader


def _why_nothing(paths: Paths, is_filtered: bool, skipped: list[Skipped]) -> str:
    causes = ["the filters leave none of the sessions"] if is_filtered else []
    if skipped:
        first = min(skipped, key=lambda item: item["path"])
        more = f" (and {counted(len(skipped) - 1, 'more file')})" if len(skipped) > 1 else ""
        causes.append(f"{first['path']}: {first['reason']}{more}")
    return "; ".join(causes) or f"no session logs in {', '.join(map(str, paths))}"
