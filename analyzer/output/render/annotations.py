"""GitHub Actions annotations."""

from turnclock.analyzer.output.render.plain import plain
from turnclock.analyzer.output.views.outcomes import Outcome


def annotations(outcomes: list[Outcome]) -> str:
    """Failures first, since GitHub shows only ten of a kind."""
    lines = [_annotation("error", o) for o in outcomes if o.status == "fail"]
    lines += [_annotation("warning", o) for o in outcomes if o.status == "inconclusive"]
    notice = f"{len(outcomes)} passed" if outcomes else "no limit was judged"
    return "".join(lines or [f"::notice title=turnclock::{notice}\n"])


def _annotation(level: str, outcome: Outcome) -> str:
    fields = {"file": outcome.path, "line": outcome.line, "title": f"turnclock {outcome.name}"}
    properties = ",".join(
        f"{key}={_data(str(value)).replace(':', '%3A').replace(',', '%2C')}"
        for key, value in fields.items()
        if value
    )
    return f"::{level} {properties}::{_data(outcome.message).replace('::', ': :')}\n"


def _data(text: str) -> str:
    return plain(text).replace("%", "%25")
