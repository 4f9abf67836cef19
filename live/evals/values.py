"""Values that are known only when a run is set up, and how they reach text and commands."""

import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from turnclock.analyzer.model.errors import TurnclockError
from turnclock.analyzer.sources.files import read_text

Command = str | list[str]
RUN_VALUES = ("TURNCLOCK_PORT", "TURNCLOCK_WORKSPACE", "TURNCLOCK_SUITE", "TURNCLOCK_BASE_URL")
_PLACEHOLDER = re.compile(r"\$(\$?)\{(\w+)\}|\{(prompt|system)\}")
_INTERPRETER = r"(?:\S*/)?(?:python[\d.]*|node|sh|bash|ruby|php|perl)"
_SCRIPT = r"[\w.][\w./-]*\.(?:py|js|mjs|sh|rb|php|pl)"
_RUNS_A_SCRIPT = re.compile(rf"\s*(?:{_INTERPRETER}\s+)?({_SCRIPT})(?=\s|$)")


def fill(
    text: str,
    values: Mapping[str, str],
    quote: Callable[[str], str] = str,
    braces: Mapping[str, str] | None = None,
    strict: bool = True,
) -> str:
    """One pass, so a value is never searched for more placeholders. `$${X}` is a literal `${X}`."""

    def value(match: re.Match[str]) -> str:
        escaped, name, braced = match.groups()
        if braced:
            return (braces or {}).get(braced, match[0])
        if escaped:
            return match[0][1:]
        if strict and name not in values and name.isupper():
            raise TurnclockError(
                f"${{{name}}} has no value; set it in setup, or write $${{{name}}}"
            )
        return quote(values[name]) if name in values else match[0]

    return _PLACEHOLDER.sub(value, text)


def read_values(path: Path, values: dict[str, str]) -> None:
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if match := re.fullmatch(r"([A-Za-z_]\w*)=([^\0]*)", line):
            values[match[1]] = match[2]
        elif line.strip():
            raise TurnclockError(f"line {number} of $TURNCLOCK_VALUES is not NAME=value")


def script_in(command: Command) -> re.Match[str] | None:
    """The script that a command such as `python seed.py` runs."""
    return _RUNS_A_SCRIPT.match(command if isinstance(command, str) else " ".join(command[:2]))


def files_named(command: Command, any_file: bool) -> Iterator[str]:
    """Words that may name a script, or with `any_file` any file, as paths from the suite."""
    for word in re.split(r"[\s;|&]+", command) if isinstance(command, str) else command:
        path = re.sub(r"""["']|\$\{?TURNCLOCK_SUITE\}?"?/|^--[\w-]+=""", "", word)
        if any_file or re.fullmatch(_SCRIPT, path.lstrip("/")):
            yield path
