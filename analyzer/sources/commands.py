"""What a line of shell does: the programs that it runs, and how long those can take."""

import re
from functools import lru_cache
from typing import NamedTuple

from turnclock.analyzer.model.session import Effort
from turnclock.analyzer.sources.shell import LONGEST_CHARS, named_commands, only_reads, ranked_names

_QUICK_PROGRAMS = """cd pushd popd export echo printf true : test [ [[ mkdir pwd which date cat head
    tail grep egrep rg sed awk cut sort uniq wc tee tr jq nl ls rm mv touch chmod ln stat file diff
    kill"""
_QUICK_IN_GIT = """add blame branch checkout config diff grep log ls-files mv reset restore
    rev-parse rm show stash status"""
_QUICK = frozenset([*_QUICK_PROGRAMS.split(), *(f"git {word}" for word in _QUICK_IN_GIT.split())])
_SLOW = re.compile(
    r"build|test|compile|install|bench|make\b|\b(?:cargo|gradlew?|mvn|bazel|ninja|tox|docker|just"
    r"|ci|sync|tsc|vet|lint|e2e|check|terraform|sleep)\b"
)
# A substitution can hide any program, and a loop, a watch or `tail -f` can run for any time.
_OPEN_ENDED = re.compile(
    r"(?=[$`<wut])(?:\$\(|`|<\(|\b(?:while|until|watch)\b|\btail\b[^|;&]*\s-\w*[fF])"
)
# Agents pass a commit message as "$(cat <<'EOF' ... EOF)", which runs nothing.
_QUOTED_TEXT = re.compile(r"(?:\$\(cat )?<<-?\s*'(\w+)'\n.*?^\1$", re.DOTALL | re.MULTILINE)


class Command(NamedTuple):
    name: str | None
    """The program that does the work, with its subcommand: `pytest`, `git status`."""
    also_ran: tuple[str, ...]
    """The other programs that do work of their own."""
    reads_only: bool
    effort: Effort | None


@lru_cache(maxsize=4096)
def command_of(line: str) -> Command:
    """Agents repeat their commands, so each distinct line is parsed once."""
    commands = named_commands(line)
    name, *others = ranked_names(name for name, _ in commands) or [None]
    also_ran = tuple(filter(None, others))
    return Command(name, also_ran, only_reads(name, line), _effort(line, commands))


def _effort(command: str, named: list[tuple[str | None, list[str]]]) -> Effort | None:
    """The slowest kind of work in a line, or None if the line does not show how long it takes."""
    commands = [(name, words) for name, words in named if name not in _QUICK]
    local = [words for name, words in commands if not _is_remote(name)]
    if any(_SLOW.search(" ".join(words[:3])) for words in local):
        return "build"
    if local or not 0 < len(command) <= LONGEST_CHARS:
        return None
    if _OPEN_ENDED.search(_QUOTED_TEXT.sub("", command) if "<<" in command else command):
        return None
    return "remote" if commands else "quick"


def _is_remote(name: str | None) -> bool:
    return name is not None and name.partition(" ")[0] in ("git", "gh") and name != "git clone"
