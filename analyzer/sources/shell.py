"""Which programs a line of shell runs, and which of them does the work."""

import re
import shlex
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import takewhile

LONGEST_CHARS = 4000  # The rest of a longer command is a file's content or a script.
_HEREDOC = re.compile(
    r"<<-?\s*(['\"]?)(\w+)\1([^\n]*)\n.*?(?:^\s*\2\s*$|\Z)", re.DOTALL | re.MULTILINE
)
_HERE_STRING = re.compile(r"""@(['"])\r?\n.*?(?:^\1@|\Z)""", re.DOTALL | re.MULTILINE)  # PowerShell
# shlex reads one character at a time, which is too slow for every call in a gigabyte of logs.
_TOKEN = re.compile(
    r"""[ \t]*(?:\#[^\n]*  # A comment
    |(?:\d*|&)(?:<<?<?|>>?)(?:&[\d-]+|\s*(?:"[^"]*"|'[^']*'|[^\s;|&()<>]+))?  # A redirect
    |(?P<joint>[;|&()\n])
    |(?P<word>(?:[^\s;|&()<>'"\\$`]+|'[^']*'?|"(?:[^"\\]|\\.)*"?|\\.|`[^`]*`?
        |\$\((?:[^()]|\([^()]*\))*\)|\$)+))""",
    re.VERBOSE | re.DOTALL,
)
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*\+?=")
_NAME = re.compile(r"[\w@][\w.+@-]{0,39}")
_KEYWORDS = frozenset("! { } if then else elif fi do done while until esac".split())
_SHELLS = frozenset("sh bash zsh dash ksh fish pwsh powershell".split())
_LAUNCHERS = {
    "sudo": "-u -g -h -C -D",
    "doas": "-u",
    "env": "-u -C",
    "time": "-f -o",
    "nohup": "",
    "nice": "-n",
    "exec": "",
    "command": "",
    "stdbuf": "",
    "timeout": "-s -k",
    "gtimeout": "-s -k",
    "caffeinate": "",
    "xvfb-run": "-s",
    "xargs": "-n -I -P -L -d",
    "npx": "-p --package",
    "bunx": "-p --package",
    "uvx": "--from --with -p --python",
    "coverage run": "--source --include --omit --rcfile",
    "poetry run": "",
    "pipenv run": "",
    "pdm run": "",
    "pipx run": "--spec",
    "bundle exec": "",
    "npm exec": "-p --package -w",
    "pnpm exec": "",
    "pnpm dlx": "",
    "yarn dlx": "",
    "yarn exec": "",
    "conda run": "-n -p",
    "uv run": "--with -p --python --project --directory --extra --group --package --env-file",
}
"""Commands that only start another one, each with its options that take a value."""
_VALUED = {
    "git": "-C -c --git-dir --work-tree",
    "npm": "--prefix -w --workspace -C",
    "yarn": "--cwd",
    "pnpm": "-C --dir -F --filter",
    "bun": "--cwd --filter",
    "cargo": "-C --manifest-path -Z --config",
    "make": "-C -f -j -I",
    "docker": "-H --context -f --file -p",
    "kubectl": "-n --namespace --context",
    "uv": "--project --directory",
    "go": "-C",
    "gh": "-R --repo",
    "mvn": "-f -pl -P",
    "terraform": "",
    **dict.fromkeys(
        """pip pip3 poetry apt apt-get brew conda dotnet deno gradle gradlew helm podman rustup
        swift systemctl composer bundle rake rails mix flutter dart bazel just wp ruff playwright
        vite next""".split(),
        "",
    ),
}
"""Programs that take a subcommand, each with the options before it that take a value."""
_SUBCOMMANDS = frozenset(
    """add all analyze api apply auth bench bisect blame branch build check checkout
    cherry-pick ci clean clippy clone commit compile compose config coverage create db
    delete deploy describe dev diff doc docs down download e2e exec fetch fix fmt format
    generate get grep images init inspect install integration issue lint list lock log
    logs ls ls-files merge migrate mod mv nextest package pack plan plugin pr preview ps
    publish pull push rebase release remote remove repo reset restart restore revert
    rev-parse rm run serve show start stash status stop switch sync tag test tests tidy
    tsc typecheck types uninstall unit up update upgrade verify version vet view watch
    worktree""".split()
)
"""Only these words are kept after a program's name, so that no free argument is."""
_SECOND_LEVEL = frozenset("run compose pr issue mod nextest pip".split())
_SCRIPT_RUNNERS = ("npm", "pnpm", "yarn", "bun")
_CHORES = frozenset(
    """cd pushd popd export unset set source . echo printf true false : test [ [[ mkdir
    pwd which trap exit return read wait for case local date""".split()
)
_FILTERS = frozenset(
    """cat head tail grep egrep rg sed awk cut sort uniq wc tee tr jq less nl ls find rm
    cp mv touch chmod yes kill pkill sleep""".split()
)
_READERS = frozenset(
    [*"cat head tail grep rg sed nl ls find wc".split(), "git show", "git log", "git diff"]
)
_WRITES = re.compile(r"(?<!2)>|\s-(?:i|-in-place|delete|exec)|\b(?:tee|rm|mv|cp|touch|kill)\b")


def programs_in(command: str) -> list[str]:
    """The program of each simple command, behind any launcher, as it was written."""
    return [words[0] for words in _commands(command, 0)]


def ranked_names(named: Iterable[str | None]) -> tuple[str, ...]:
    """The program that does the work, and then the others that do work of their own.

    A program that only prepares or filters counts if there is no other. Changing the folder and
    the like count last of all.
    """
    names = sorted(dict.fromkeys(filter(None, named)), key=_rank)
    return (*names[:1], *(name for name in names[1:] if _rank(name) < 2))


def only_reads(name: str | None, command: str) -> bool:
    """Whether a command, whose name is known, surely changes nothing."""
    return name in _READERS and not _WRITES.search(command)


def named_commands(command: str) -> list[tuple[str | None, list[str]]]:
    """The name and the words of each simple command."""
    return [(_name(words), words) for words in _commands(command, 0)]


def _rank(name: str) -> int:
    return 3 if name in _CHORES else 1 if name == "sleep" else 2 if name in _FILTERS else 0


def _commands(text: str, depth: int) -> Iterator[list[str]]:
    text = text[:LONGEST_CHARS].replace("\\\n", " ")
    text = _HERE_STRING.sub("''", text) if "@" in text else text
    words: list[str] = []
    for joint, word in _TOKEN.findall(_HEREDOC.sub(r"\3\n", text) if "<<" in text else text):
        if word:
            words.append(word)
        elif joint and words:
            yield from _unwrapped(words, depth)
            words = []
    yield from _unwrapped(words, depth)


def _unwrapped(words: list[str], depth: int) -> Iterator[list[str]]:
    while words:
        program = _base(words[0])
        pair = f"{program} {words[1]}" if len(words) > 1 else ""
        if words[0] in _KEYWORDS or _ASSIGNMENT.match(words[0]):
            inner = words[0].partition("=$(")[2] if len(words) == 1 and depth < 3 else ""
            yield from _commands(inner[:-1], depth + 1) if inner else ()
            words = words[1:]
        elif (launcher := pair if pair in _LAUNCHERS else program) in _LAUNCHERS:
            rest = _past_options(words[len(launcher.split()) :], _LAUNCHERS[launcher])
            rest = rest[1:] if launcher.endswith("timeout") else rest
            if not rest or (launcher == "command" and words[1].startswith("-")):
                break
            words = rest
        elif program in _SHELLS and depth < 3 and (script := _after(words, r"-\w*c|-Command")):
            yield from _commands(_unquoted(script[0]), depth + 1)
            return
        elif program.startswith("python") and (module := _after(words, "-m")):
            words = module
        else:
            break
    if words:
        yield [_unquoted(words[0]), *words[1:]]


def _after(words: list[str], option: str) -> list[str]:
    """The words after an option, if only other options precede it."""
    for index, word in enumerate(takewhile(lambda word: word.startswith("-"), words[1:]), 2):
        if re.fullmatch(option, word):
            return words[index:]
    return []


def _past_options(words: list[str], valued: str) -> list[str]:
    index, takers = 0, valued.split()
    while index < len(words) and words[index].startswith(("-", "+")):
        is_count = words[index] == "-j" and not "".join(words[index + 1 : index + 2]).isdigit()
        index += 2 if words[index] in takers and not is_count else 1
    return words[index:]


def _name(words: list[str]) -> str | None:
    if (program := _program(words[0])) is None:
        return None
    name = [program]
    while program in _VALUED and (len(name) == 1 or (len(name) == 2 and name[1] in _SECOND_LEVEL)):
        words = _past_options(words[1:], _VALUED[program])
        word = _unquoted(words[0]) if words else ""
        is_script = program in _SCRIPT_RUNNERS and (name[1:] == ["run"] or program != "npm")
        is_known = (
            all(part in _SUBCOMMANDS for part in word.split(":"))
            if is_script
            else word in _SUBCOMMANDS
        )
        # What follows `cargo run` or `docker run` is an argument, whatever it looks like.
        if not (is_known or word == "pip") or (
            name[1:] == ["run"] and program not in (*_SCRIPT_RUNNERS, "gh")
        ):
            break
        name.append(word)
    return " ".join(name)


@lru_cache(maxsize=4096)
def _program(word: str) -> str | None:
    """A program's name without its folder, version or extension, or None if it is no name."""
    program = re.sub(r"(?<=.)@.*|\.exe$|(?<=^python)[\d.]+$", "", _base(word))
    return program if program in _CHORES or _NAME.fullmatch(program) else None


def _base(word: str) -> str:
    return _unquoted(word).rpartition("/")[2]


def _unquoted(word: str) -> str:
    if "'" in word or '"' in word or "\\" in word:
        with suppress(ValueError):
            return "".join(shlex.split(word))
    return word
