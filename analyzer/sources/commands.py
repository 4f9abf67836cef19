"""What a line of shell does: which of its programs does the work, and how long that can take."""

import re
from functools import lru_cache
from typing import NamedTuple

from turnclock.analyzer.model.codes import UNNAMED_COMMAND
from turnclock.analyzer.model.session import Effort
from turnclock.analyzer.sources.programs import name_of, script_of

_CHORES = frozenset(
    """cd pushd popd export unset set source . echo printf true false : test [ [[ mkdir
    pwd which trap exit return read wait local declare date break continue shift
    basename dirname mktemp seq""".split()
)
_FILTERS = frozenset(
    """cat head tail grep egrep rg sed awk cut sort uniq wc tee tr jq less nl ls find rm
    cp mv touch chmod yes kill pkill""".split()
)
_PREPARING_IN_GIT = "add status rm mv restore checkout switch branch stash fetch config rev-parse"
_FORMATS = re.compile(r"\b(?:fmt|format|gofmt|goimports|prettier|black|isort)\b")
_TESTS = re.compile(r"\b(?:tests?|e2e|pytest|jest|vitest|mocha|rspec|phpunit|unittest|nextest)\b")
_TESTING, _WORK, _PREPARING, _UNNAMED, _SLEEP, _FILTER, _CHORE = range(7)
_RANKS = {
    **{f"git {word}": _PREPARING for word in _PREPARING_IN_GIT.split()},
    UNNAMED_COMMAND: _UNNAMED,
    "sleep": _SLEEP,
    **dict.fromkeys(_FILTERS, _FILTER),
    **dict.fromkeys(_CHORES, _CHORE),
}
_READERS = frozenset(
    [*"cat head tail grep rg sed nl ls find wc".split(), "git show", "git log", "git diff"]
)
_LOOKS = frozenset("cd pwd echo printf true sort uniq cut tr jq egrep".split()) | {"git status"}
_WRITES = re.compile(r"(?<!2)>|\s-(?:i|-in-place|delete|exec)|\b(?:tee|rm|mv|cp|touch|kill)\b")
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
_FOLLOWS = re.compile(r"-\w*[fF]|--follow")
_WATCHES = ("watch", "--watch")

_Named = list[tuple[str, list[str]]]


class Command(NamedTuple):
    name: str | None
    """The program that does the work, with its subcommand: `pytest`, `git status`."""
    also_ran: tuple[str, ...]
    """The other programs, apart from chores such as `cd`."""
    reads_only: bool
    effort: Effort | None


@lru_cache(maxsize=4096)
def command_of(line: str) -> Command:
    """Agents repeat their commands, so each distinct line is parsed once."""
    script = script_of(line)
    named = [(name_of(words) or UNNAMED_COMMAND, words) for words in script.commands]
    names = sorted(dict.fromkeys(name for name, _ in named), key=_rank)
    if not script.is_whole and UNNAMED_COMMAND not in names:
        names.append(UNNAMED_COMMAND)
    name, *others = names or [UNNAMED_COMMAND]
    return Command(
        None if name == UNNAMED_COMMAND else name,
        tuple(other for other in others if _rank(other) < _CHORE),
        name in _READERS and all(map(_only_looks, names)) and not _WRITES.search(line),
        _effort(named, script.is_whole and not script.is_open_ended),
    )


def does_work(name: str) -> bool:
    """Whether a program takes time of its own, unlike a filter such as `tail`."""
    return _rank(name) < _FILTER


def runs_tests(name: str) -> bool:
    return _rank(name) == _TESTING


def _rank(name: str) -> int:
    """The program with the lowest rank names the line, since it probably took the longest."""
    if name in _RANKS:
        return _RANKS[name]
    return _TESTING if _TESTS.search(name) else _PREPARING if _FORMATS.search(name) else _WORK


def _only_looks(name: str) -> bool:
    return name in _READERS or name in _LOOKS


def _effort(named: _Named, is_all_there: bool) -> Effort | None:
    """The slowest kind of work in a line, or None if the line does not show how long it takes."""
    commands = [(name, words) for name, words in named if name not in _QUICK]
    local = [words for name, words in commands if not _is_remote(name)]
    if any(_SLOW.search(" ".join(words[:3])) for words in local):
        return "build"
    if local or not (named and is_all_there) or any(_goes_on(*pair) for pair in named):
        return None
    return "remote" if commands else "quick"


def _goes_on(name: str, words: list[str]) -> bool:
    """`tail -f` and `gh run watch` can run for any time."""
    if name == "tail":
        return any(map(_FOLLOWS.match, words[1:]))
    return _is_remote(name) and any(word in _WATCHES for word in words)


def _is_remote(name: str) -> bool:
    return name.partition(" ")[0] in ("git", "gh") and name != "git clone"
