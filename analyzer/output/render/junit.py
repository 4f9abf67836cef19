"""JUnit XML. An inconclusive verdict is an `error`, so that no viewer shows it as green."""

from collections import Counter, defaultdict
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from turnclock.analyzer.output.render.plain import plain
from turnclock.analyzer.output.views.outcomes import Outcome

_TAGS = {"fail": "failure", "inconclusive": "error", "pass": "system-out"}


def junit(outcomes: list[Outcome]) -> str:
    root = Element("testsuites", _totals("turnclock", outcomes))
    groups: dict[str, list[Outcome]] = defaultdict(list)
    for outcome in outcomes:
        groups[plain(outcome.group)].append(outcome)
    for group, members in groups.items():
        suite = SubElement(root, "testsuite", _totals(group, members))
        seen: Counter[str] = Counter()
        for outcome in members:
            seen[outcome.name] += 1  # GitLab keeps only the first of two equal names.
            repeat = f" ({seen[outcome.name]})" if seen[outcome.name] > 1 else ""
            _case(suite, group, plain(outcome.name) + repeat, outcome)
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _case(suite: Element, group: str, name: str, outcome: Outcome) -> None:
    case = SubElement(suite, "testcase", classname=group, name=name, time=_seconds([outcome]))
    if outcome.path:
        case.set("file", plain(outcome.path))
    # Some viewers read the attribute and some the text.
    detail = SubElement(case, _TAGS[outcome.status])
    detail.text = plain(outcome.message)
    if outcome.status != "pass":
        detail.attrib.update(message=detail.text, type=outcome.status)


def _totals(name: str, outcomes: list[Outcome]) -> dict[str, str]:
    counts = Counter(outcome.status for outcome in outcomes)
    return {
        "name": name,
        "tests": str(len(outcomes)),
        "failures": str(counts["fail"]),
        "errors": str(counts["inconclusive"]),
        "time": _seconds(outcomes),
    }


def _seconds(outcomes: list[Outcome]) -> str:
    return f"{sum(outcome.ms or 0 for outcome in outcomes) / 1000:.3f}"
