"""From a record to a report: its costs, and its findings in words with what they would save."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache, partial
from itertools import chain
from typing import Any

from msgspec import msgpack

from turnclock.analyzer.metrics.cost import (
    PriceList,
    add_cost,
    request_costs,
    with_unseen_cost,
    worth,
)
from turnclock.analyzer.metrics.findings import add_findings, changes, changes_in
from turnclock.analyzer.metrics.findings.pool import Case, Stake
from turnclock.analyzer.metrics.findings.slower import Samples, slower
from turnclock.analyzer.metrics.spend import add_spend
from turnclock.analyzer.model.record import Record
from turnclock.analyzer.model.report import (
    Change,
    Figures,
    Report,
    RequestRow,
    SessionReport,
    ToolEvent,
    TurnRow,
    Wait,
    threads,
)
from turnclock.analyzer.model.table import Rows
from turnclock.analyzer.pipeline.price_list import Prices
from turnclock.analyzer.pipeline.store import Store
from turnclock.analyzer.readers import settings_of


def priced_all(records: list[Record], prices: Prices, store: Store) -> list[SessionReport]:
    with prices.remembered_in(store):
        # Costs for each request are worked out later, so look up their prices now, to store them.
        # A single session may not need the price list at all.
        for thread in (t for record in records if len(records) > 1 for t in threads(record)):
            for bill in thread["billing"]["bills"]:
                prices.steps(bill["model"], bill["at"], bill["tier"])
        return [priced(record, prices) for record in records]


def priced(record: Record, prices: PriceList) -> SessionReport:
    session = _with_costs(record, prices)
    add_findings(session, _cases(record, session, prices))
    return session


class Findings:
    """Adds up the findings of sessions. It keeps each one's share, since `view` asks repeatedly."""

    def __init__(
        self, sessions: list[SessionReport], records: Mapping[int, Record], prices: PriceList
    ) -> None:
        """`records` goes by a session's index."""
        self._sessions, self._records = sessions, records
        self._cases = cache(lambda index: list(_cases(records[index], sessions[index], prices)))
        self._samples = cache(lambda index: Samples.of(sessions[index]))

    def among(self, report: Report, indexes: Sequence[int]) -> list[Change]:
        """`report` holds the sessions that have these indexes.

        A saved session has no record, so its findings cannot be added up. Each is given for the
        session in which it would have saved most.
        """
        stake = Stake.of_all(report)
        cases = [case for index in indexes if index in self._records for case in self._cases(index)]
        cases += slower([partial(self._samples, index) for index in indexes], settings_of)
        saved = (
            changes_in(self._sessions[index], place)
            for place, index in enumerate(indexes)
            if index not in self._records
        )
        found: dict[object, Change] = {}
        for change in stake.ranked(chain.from_iterable(saved)):
            found.setdefault((change["code"], change["subject"]), change)
        return stake.ranked([*changes(report, cases), *found.values()])


def _cases(record: Record, session: SessionReport, prices: PriceList) -> Iterator[Case]:
    settings, has_cost = settings_of(record["session"]), Stake.of(session).usd is not None
    for thread, own in enumerate(threads(record)):
        for facts in own["findings"]:
            usd = worth(facts["savedTokens"], own["billing"], prices) if has_cost else None
            yield Case(facts, usd, session, thread, settings)


def _with_costs(record: Record, prices: PriceList) -> SessionReport:
    requests = Rows.unpacked(record["requests"], RequestRow.__annotations__)
    report: Any = {name: value for name, value in record.items() if name in Figures.__annotations__}
    report |= {
        "pricing": None,
        "findings": [],
        "blindSpots": [with_unseen_cost(row, record, prices) for row in record["blindSpots"]],
        "warnings": [with_unseen_cost(row, record, prices) for row in record["warnings"]],
        "requests": requests.with_columns(costUsd=cache(partial(request_costs, record, prices))),
        "toolEvents": Rows.unpacked(record["toolEvents"], ToolEvent.__annotations__),
        "turns": Rows.unpacked(record["turns"], TurnRow.__annotations__),
        "turnDurationsMs": msgpack.decode(record["turnDurationsMs"]),
        "waits": Rows.unpacked(record["waits"], Wait.__annotations__),
        "subagents": [_with_costs(subagent, prices) for subagent in record["subagents"]],
    }
    session: SessionReport = report
    add_cost(session, record["billing"], prices)
    add_spend(session, record, prices)
    return session
