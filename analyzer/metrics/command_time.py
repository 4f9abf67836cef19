"""The time that one shell command took in a session and its subagents, for `command-time`."""

from collections.abc import Callable, Iterable
from typing import Any

from turnclock.analyzer.metrics.intervals import known_sum
from turnclock.analyzer.metrics.items import Item, is_no_question, items_of
from turnclock.analyzer.metrics.tools import command_rows
from turnclock.analyzer.model.codes import NO_COMMANDS, UNNAMED_COMMAND
from turnclock.analyzer.model.errors import TurnclockError
from turnclock.analyzer.model.report import BlindSpotRow, SessionReport, has_blind_spot
from turnclock.analyzer.sources.commands import command_of, does_work
from turnclock.analyzer.sources.programs import is_bare_runner, is_well_known, spellings


def refuse_unless_a_name(typed: str) -> None:
    """A budget on something that is never a command's name would always pass."""
    if command_of(f"{typed} x").name == "x":
        raise TurnclockError(f"{typed!r} only starts other commands; name one of those")
    if (name := command_of(typed).name) != typed:
        meant = f"; did you mean 'command-time:{name}'?" if name else ""
        raise TurnclockError(f"reports give no command the name {typed!r}{meant}")


def total(report: SessionReport, command: str | None) -> float | None:
    if has_blind_spot(report, NO_COMMANDS) or report["timing"]["wallMs"] is None:
        return None
    own = [row["totalMs"] for name, row in command_rows(report) if _runs(name, command)]
    shared = _shared(report, command)
    return known_sum([*own, shared] if shared else own or [0])


def _shared(report: SessionReport, command: str | None) -> int:
    """The time of calls in which the command ran after another. Its own part is at most that."""
    shared = 0
    for name, row in command_rows(report):
        if not _runs(name, command):
            ms = sum(ms for also, ms in row["alsoRan"].items() if _runs(also, command))
            # A call that ran two of the command's names is in the sum twice.
            shared += min(ms, row["totalMs"] or ms)
    return shared


def _runs(name: str, command: str | None) -> bool:
    """`git` stands for `git status` and every other subcommand too."""
    return command is None or any(f"{own} ".startswith(f"{command} ") for own in spellings(name))


def calls(
    report: SessionReport, command: str | None, **only: Callable[[Any], object]
) -> list[Item]:
    own = {name for name, _ in command_rows(report) if _runs(name, command)}
    tests = {"kind": is_no_question, "command": own.__contains__, **only}
    return items_of(report, "call", "durationMs", True, **tests)


def least(report: SessionReport, command: str | None) -> float | None:
    """A saved summary has only totals, which cannot tell a command's own calls from shared ones."""
    own = (row for name, row in command_rows(report) if _runs(name, command))
    unshared = sum(row["atLeastMs"] or 0 for row in own if _is_alone(row["alsoRan"], command))
    return max(unshared, sum(item.least for item in _alone(report, command)))


def _is_alone(others: Iterable[str] | None, command: str | None) -> bool:
    return all(_runs(other, command) or not does_work(other) for other in others or ())


def _alone(report: SessionReport, command: str | None) -> list[Item]:
    """The calls whose time is all the command's, since nothing else did work in them."""
    return calls(report, command, alsoRan=lambda others: _is_alone(others, command))


def unnamed(report: SessionReport, command: str | None) -> BlindSpotRow | None:
    """A command without a name, such as `$RUNNER`, may be any command.

    So may one that `--redact` renamed before the report was saved. A bare `make` may be any of its
    tasks.
    """
    kept = report["session"].get("keptCommands")
    may_be_renamed = (
        command and kept is not None and not (is_well_known(command) or command.lower() in kept)
    )

    def is_unknown(name: str) -> bool:
        if command and is_bare_runner(name) and _runs(command, name):
            return True
        return name == UNNAMED_COMMAND or bool(may_be_renamed and not is_well_known(name))

    others = [(name, row) for name, row in command_rows(report) if not _runs(name, command)]
    times = [row["totalMs"] for name, row in others if is_unknown(name)]
    times += [ms for _, row in others for name, ms in row["alsoRan"].items() if is_unknown(name)]
    if not times:
        return None
    return {
        "code": "unnamed-commands",
        "figures": ["toolWallMs"],
        "message": "the log does not show which command some shell calls ran",
        "atMost": None if None in times else {"ms": known_sum(times) or 0},
    }


def most(report: SessionReport, command: str | None) -> float | None:
    ms = _shared(report, command)
    for name, row in command_rows(report):
        if _runs(name, command):
            ms += row["atMostMs"] or 0
        elif any(_runs(also, command) for also in row["alsoRan"]):
            ms += max(0, (row["atMostMs"] or 0) - (row["totalMs"] or 0))
    return ms


def is_upper_bound(report: SessionReport, command: str | None) -> bool:
    own = (row["precision"] for name, row in command_rows(report) if _runs(name, command))
    if "upperBound" in own or _shared(report, command) > 0:
        return True
    return len(_alone(report, command)) < len(calls(report, command))


def names_in(report: SessionReport) -> set[str]:
    """Every command that ran, in each spelling, with and without its subcommands."""
    ran = (name for first, row in command_rows(report) for name in (first, *row["alsoRan"]))
    names = [spelling.split() for name in ran for spelling in spellings(name)]
    return {" ".join(words[:n]) for words in names for n in range(1, len(words) + 1)}
