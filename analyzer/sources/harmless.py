"""Which commands and tools are safe to allow for good. Whatever is not listed here is not."""

import re
from typing import NamedTuple

from turnclock.analyzer.sources.programs import is_well_known, name_of, script_of

_CHECK = r"(?:tests?|lint|fmt|format|build|check|typecheck|types|vet|tsc|clippy)"
_VARIANT = r"(?::(?:unit|integration|e2e|ci|fix|all|coverage|types|check|lint))*"
_RUNNER = r"(?:go|cargo|deno|dotnet|swift|mix|ruff|(?:p?npm|yarn|bun|mise)(?: run)?)"
_WITH_ANY_ARGUMENTS = re.compile(
    rf"{_RUNNER} {_CHECK}{_VARIANT}"
    r"|pytest|unittest|jest|vitest|mocha|rspec|phpunit|mypy|pyright|tsc|eslint|golangci-lint|gofmt"
    r"|git (?:status|diff|log|show|blame|ls-files|rev-parse|add|commit)"
    r"|gh (?:pr|issue|run) (?:view|list|diff)"
)
# These runners take further targets, as in `make build deploy`.
_WITHOUT_ARGUMENTS = re.compile(rf"(?:make|just|gradle) {_CHECK}")
_NEEDS_NO_RULE = frozenset("cd pwd echo true cat head tail grep wc ls cut".split())
_LAUNCHER = r"(?:(?:uv|poetry) run |python3? -m |(?:pnpm|bundle) exec |npx )?"
_DOES_MORE = re.compile(r"(?<![-=])>>?(?!>|&[12]\b|\s*/dev/null)|--output\b|:::")
_QUOTED = re.compile(r"\"\$\(cat <<'(\w+)'.*?\n\1\s*\)\"", re.DOTALL)
_WORD = re.compile(r"[A-Z]?[a-z]+")
_READING = frozenset("get list read search find view".split())
_NOT_JUST_READING = frozenset(
    """and or then delete remove drop replace update set write create modify
    secret secrets credential credentials password token key""".split()
)


class Allowed(NamedTuple):
    command: str
    """It is as it was written, such as `uv run pytest`."""
    takes_arguments: bool


def commands_to_allow(line: str) -> list[Allowed]:
    """The list is empty if a command may destroy something, or if no rule would match it."""
    line = _QUOTED.sub("''", line)  # Agents pass a commit's message in this way.
    script = script_of(line)
    if not script.is_whole or script.is_open_ended or _DOES_MORE.search(line):
        return []
    allowed = []
    for words in script.commands:
        if (name := name_of(words) or "") in _NEEDS_NO_RULE:
            continue
        is_open = bool(_WITH_ANY_ARGUMENTS.fullmatch(name)) and is_well_known(name)
        if not (is_open or _WITHOUT_ARGUMENTS.fullmatch(" ".join(words))):
            return []
        written = re.search(rf"(?:^|[;&|\n]|c ')\s*({_LAUNCHER}{name})(?![\w:-])", line)
        if written is None:
            return []
        allowed.append(Allowed(written[1], is_open))
    return list(dict.fromkeys(allowed))


def only_reads(tool: str) -> bool:
    """Whether a name such as `get_issue` says that a tool changes nothing and shows no secret."""
    words = [word.lower() for word in _WORD.findall(tool)]
    return bool(words) and words[0] in _READING and _NOT_JUST_READING.isdisjoint(words)
