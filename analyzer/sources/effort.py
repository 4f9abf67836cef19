"""How long a line of shell can be expected to take, by the programs in it."""

import re
from functools import lru_cache

from turnclock.analyzer.model.session import Effort
from turnclock.analyzer.sources.shell import LONGEST_CHARS, named_commands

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
_OPEN_ENDED = re.compile(r"\$\(|`|<\(|\b(?:while|until|watch)\b|\btail\b[^|;&]*\s-\w*[fF]")
# Agents pass a commit message as "$(cat <<'EOF' ... EOF)", which runs nothing.
_QUOTED_TEXT = re.compile(r"(?:\$\(cat )?<<-?\s*'(\w+)'\n.*?^\1$", re.DOTALL | re.MULTILINE)


@lru_cache(maxsize=1024)
def effort_of(command: str) -> Effort | None:
    """The slowest kind of work in a line, or None if the line does not show how long it takes."""
    commands = [(name, words) for name, words in named_commands(command) if name not in _QUICK]
    local = [words for name, words in commands if not _is_remote(name)]
    if any(_SLOW.search(" ".join(words[:3])) for words in local):
        return "build"
    if local or not 0 < len(command) <= LONGEST_CHARS:
        return None
    if _OPEN_ENDED.search(_QUOTED_TEXT.sub("", command)):
        return None
    return "remote" if commands else "quick"


def _is_remote(name: str | None) -> bool:
    return name is not None and name.partition(" ")[0] in ("git", "gh") and name != "git clone"
