"""Which lines of shell are safe to allow for good. Whatever is not listed here is not."""

import re

from turnclock.analyzer.sources.programs import is_well_known, name_of, script_of

_CHECK = r"(?:tests?|lint|fmt|format|build|check|typecheck|types|vet|tsc|clippy)"
_VARIANT = r"(?::(?:unit|integration|e2e|ci|fix|all|coverage|types|check|lint))*"
_RUNNER = (
    r"(?:go|cargo|deno|dotnet|swift|mix|gradle|ruff|make|just|(?:p?npm|yarn|bun|mise)(?: run)?)"
)
_HARMLESS = re.compile(
    rf"{_RUNNER} {_CHECK}{_VARIANT}"
    r"|pytest|unittest|jest|vitest|mocha|rspec|phpunit|mypy|pyright|tsc|eslint|golangci-lint|gofmt"
    r"|git (?:status|diff|log|show|blame|ls-files|rev-parse|add|commit|fetch)"
    r"|gh (?:pr|issue|run) (?:view|list|diff)"
)
_NEEDS_NO_RULE = frozenset("cd pwd echo true cat head tail grep wc ls sort uniq cut".split())
_LAUNCHER = r"(?:(?:uv|poetry) run |python3? -m |(?:pnpm|bundle) exec |npx )?"
_WRITES_A_FILE = re.compile(r"(?<![-=])>>?(?![>&]|\s*/dev/null)")
_QUOTED = re.compile(r"\"\$\(cat <<'(\w+)'.*?\n\1\s*\)\"", re.DOTALL)


def prefixes_to_allow(line: str) -> list[str]:
    """The start of each command as it was written, such as `uv run pytest`.

    The list is empty if a command may destroy something, or if no rule for a prefix would match it.
    """
    line = _QUOTED.sub("''", line)  # Agents pass a commit's message in this way.
    script = script_of(line)
    if not script.is_whole or script.is_open_ended or _WRITES_A_FILE.search(line):
        return []
    prefixes = []
    for name in dict.fromkeys(map(name_of, script.commands)):
        if name in _NEEDS_NO_RULE:
            continue
        if not (name and _HARMLESS.fullmatch(name) and is_well_known(name)):
            return []
        written = re.search(rf"(?:^|[;&|\n]|c ')\s*({_LAUNCHER}{name})(?![\w:-])", line)
        if written is None:
            return []
        prefixes.append(written[1])
    return prefixes
