"""Which program a simple command runs, behind any launcher, and the name that reports give it."""

import re
from collections.abc import Iterator
from functools import lru_cache

from turnclock.analyzer.sources.secrets import masked
from turnclock.analyzer.sources.shell import Script, parsed, unquoted

_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*\+?=")
_POWERSHELL_ASSIGNMENT = re.compile(r"\$[\w:.{}]+\+?=")
_NAME = re.compile(r"[\w@][\w.+@-]{0,63}|[.:]|\[\[?")
_TAKES_A_VALUE = r"[-+][a-z]*o|-[OWX]|--rcfile|-ExecutionPolicy"
_DEEPEST_SHELL = 3
_SHORTEST_KEY = 15
_SHELLS = frozenset("sh bash zsh dash ksh fish pwsh powershell".split())
_LAUNCHERS = {
    "sudo": "-u -g -h -C -D -p -R -T -U -r -t --user --group --chdir",
    "doas": "-u",
    "env": "-u -C --unset --chdir",
    "time": "-f -o",
    "nohup": "",
    "nice": "-n",
    "exec": "-a",
    "command": "",
    "stdbuf": "-i -o -e",
    "timeout": "-s -k --signal --kill-after",
    "gtimeout": "-s -k",
    "flock": "-w -E",
    "caffeinate": "-t -w",
    "xvfb-run": "-s -n -e -f -p -w",
    "xargs": "-n -I -P -L -d -a -E -s -J -R --arg-file --max-args --max-procs --delimiter",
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
    "conda run": "-n -p --name --prefix --cwd",
    "uv run": "--with -p --python --project --directory --extra --group --package --env-file "
    "-w --with-requirements --with-editable --only-group --no-group --index --config-file",
}
"""Commands that only start another one, each with its options that take a value."""
_VALUED = {
    "git": "-C -c --git-dir --work-tree",
    "npm": "--prefix -w --workspace -C",
    "yarn": "--cwd",
    "pnpm": "-C --dir -F --filter",
    "bun": "--cwd --filter",
    "cargo": "-C --manifest-path -Z --config",
    "make": "-C -f -j -I --directory --file --makefile",
    "just": "-f -d --justfile --working-directory",
    "rake": "-f -C --rakefile --directory",
    "mise": "-C -j -s --cd --jobs",
    "docker": "-H --context -f --file -p",
    "kubectl": "-n --namespace --context",
    "uv": "--project --directory",
    "go": "-C",
    "gh": "-R --repo",
    "mvn": "-f -pl -P",
    "terraform": "",
    **dict.fromkeys(
        """pip pip3 poetry apt apt-get brew conda dotnet deno gradle gradlew helm podman rustup
        swift systemctl composer bundle rails mix flutter dart bazel wp ruff playwright vite
        next""".split(),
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
"""Only these words and a runner's task are kept after a program's name, and no free argument."""
_TASK = re.compile(r"[A-Za-z][\w-]{0,31}(?::[\w-]{1,31}){0,2}")
_MAY_TAKE_A_VALUE = re.compile(r"-(?!(?:[skBq-]|j\d*|-silent|-quiet|-if-present|-no-.*|.*=.*)$)")
"""The word after such an option may be its value, and so is not taken for a task."""
_SECOND_LEVEL = frozenset("run compose pr issue mod nextest pip".split())
_RUN_IS_OPTIONAL = ("pnpm", "yarn", "bun", "mise")
"""These start any script by its name alone, as in `pnpm lint`."""
_SCRIPT_RUNNERS = ("npm", *_RUN_IS_OPTIONAL)
_TASK_RUNNERS = frozenset(["make", "just", "rake", *(f"{name} run" for name in _SCRIPT_RUNNERS)])
"""The word after these is the name of one of the project's tasks."""
_ALIASES = {"t": "test", "tst": "test", "run-script": "run"}
"""npm's and pnpm's other names for `test` and `run`."""
_BUILT_IN = re.compile(
    r"npm (?!(?:test|start|stop|restart)$).*"
    r"|\w+ (?:add|config|create|exec|init|install|list|ls|pack|publish|remove|rm|uninstall|up"
    r"|update|upgrade|version)|pnpm (?:deploy|fetch)|mise (?:fmt|generate|lock|sync|watch)"
)
"""Without `run`, a runner does these itself, even if the project has a script of that name.

`bun test` and `bun build` are not among them, because after `--filter` they start the script.
"""
_PYTHON_LAUNCHERS = ("uv run", "pdm run", "pipx run", "coverage run")
_OTHER_PROGRAMS = """. : [ [[ ag ansible awk aws az base64 basename bat biome black bunx c++ cat
    cc cd chmod chown clang claude cmake codex column comm copilot cp ctest curl cut date declare
    deno df diff dig dirname du echo egrep eslint eval exit export false fd file find flake8 g++
    gcc gcloud gemini gofmt goimports golangci-lint grep gzip hatch head hexdump isort java javac
    jest jq kill less ln local lsof ls md5sum meson mise mkdir mktemp mocha mv mypy mysql nc ninja
    nl node nox od open opencode patch perl pgrep php phpunit pi ping pkill popd pre-commit
    prettier printenv printf ps psql pushd pwd pylint pyright pytest python read readlink realpath
    return rg rm rmdir rspec rsync rubocop ruby rustc scp sed seq set sha256sum shellcheck sleep
    sort source sqlite3 ssh stat tail tar task tee test tmux touch tox tr trap tree true ts-node
    tsc tsx turbo turnclock type uname uniq unittest unset unzip vitest wait wc webpack wget which
    whoami xcodebuild xxd yes yq zip"""
_WELL_KNOWN = frozenset(
    [*_OTHER_PROGRAMS.split(), *_SHELLS, *_VALUED, *(name.split()[0] for name in _LAUNCHERS)]
)


def script_of(line: str, depth: int = 0) -> Script:
    """The line's commands without their launchers, and with those of any shell that it starts."""
    whole = parsed(line)
    commands: list[list[str]] = []
    is_whole, is_open_ended = whole.is_whole, whole.is_open_ended
    known = (w for w in map(_launched, whole.doubtful) if w and _program(w[0]) in _WELL_KNOWN)
    for words in filter(None, [*map(_launched, whole.commands), *known]):
        if (inner := _inner_line(words)) is None:
            commands += [words, *_run_by_find(words)] if words[0] == "find" else [words]
            commands += [words[:1]] if _has_further_tasks(words) else []
            is_whole &= not _reads_its_script(words)
        elif depth == _DEEPEST_SHELL:
            is_whole = False
        else:
            own = script_of(inner, depth + 1)
            commands += own.commands
            is_whole, is_open_ended = is_whole and own.is_whole, is_open_ended or own.is_open_ended
    return Script(commands, [], is_whole, is_open_ended)


def programs_in(line: str) -> Iterator[str]:
    """The program of each command as it was written."""
    return (unquoted(words[0]) for words in script_of(line).commands)


def is_well_known(name: str) -> bool:
    """Whether a name says nothing about its project, as that of the project's own script may."""
    program, *subcommands = re.split("[ :]", name) if name != ":" else [name]
    return program in _WELL_KNOWN and all(word in (*_SUBCOMMANDS, "pip") for word in subcommands)


def is_bare_runner(name: str) -> bool:
    """Whether a name such as `make` or `npm run` leaves open which task it ran."""
    return name in _TASK_RUNNERS or name in _RUN_IS_OPTIONAL


@lru_cache(maxsize=4096)
def spellings(name: str) -> tuple[str, ...]:
    """The names of one command. `npm test` and `npm run test` start the same script."""
    runner, _, rest = name.partition(" ")
    script = rest.removeprefix("run ")
    short = f"{runner} {script}"
    if runner not in _SCRIPT_RUNNERS or script in ("", "run") or _BUILT_IN.fullmatch(short):
        return (name,)
    return short, f"{runner} run {script}"


def public_part(name: str) -> str:
    """The first words of a command's name, as far as they are well known."""
    while name and not is_well_known(name):
        name = name.rpartition(" ")[0]
    return name


def _launched(words: list[str]) -> list[str]:
    """The command that these words start in the end."""
    while words:
        program = _base(words[0])
        pair = f"{program} {words[1]}" if len(words) > 1 else ""
        if _ASSIGNMENT.match(words[0]):  # It is an argument of `env` or `sudo`.
            words = words[1:]
        elif words[1:2] == ["="] and words[0].startswith("$"):  # PowerShell assigns like this.
            words = words[2:] if words[2:] and words[2][0].isalpha() else []
        elif (launcher := pair if pair in _LAUNCHERS else program) in _LAUNCHERS:
            rest = _past_options(words[len(launcher.split()) :], _LAUNCHERS[launcher])
            rest = rest[1:] if launcher.endswith(("timeout", "flock")) else rest
            if not rest or (launcher == "command" and words[1].startswith("-")):
                break
            runs_a_file = launcher in _PYTHON_LAUNCHERS and _base(rest[0]).endswith(".py")
            words = ["python", *rest] if runs_a_file else rest
        elif program.startswith("python") and (module := _after(words, "-m")):
            words = module
        else:
            break
    return words


def _run_by_find(words: list[str]) -> Iterator[list[str]]:
    places = (at for at, word in enumerate(words, 1) if word in ("-exec", "-execdir"))
    return filter(None, (_launched(words[at:]) for at in places))


def _has_further_tasks(words: list[str]) -> bool:
    """`make lint dist` also runs a task that its name, `make lint`, does not show."""
    if (program := _base(words[0])) not in _TASK_RUNNERS:
        return program == "mise" and ":::" in words
    rest = [word for word in words[1:] if not _ASSIGNMENT.match(word)]
    return bool(_past_options(_past_options(rest, _VALUED[program])[1:], _VALUED[program]))


def _inner_line(words: list[str]) -> str | None:
    """The line that a shell or `eval` is given to run."""
    if words[0] == "eval":
        return " ".join(map(unquoted, words[1:]))
    script = _after(words, r"-\w*c|-Command") if _base(words[0]) in _SHELLS else None
    return unquoted(script[0]) if script else None


def _after(words: list[str], option: str) -> list[str]:
    """The words after an option of a shell or of python, if only other options precede it."""
    index = 1
    while index < len(words) and words[index].startswith(("-", "+")):
        if re.fullmatch(option, words[index]):
            return words[index + 1 :]
        index += 2 if re.fullmatch(_TAKES_A_VALUE, words[index]) else 1
    return []


def _reads_its_script(words: list[str]) -> bool:
    """A shell that is given no script runs whatever is piped to it."""
    return _base(words[0]) in _SHELLS and (
        words[-1] == words[0] or words[-1] in ("-", "-s", "-e", "-x")
    )


def _past_options(words: list[str], valued: str) -> list[str]:
    index, takers = 0, valued.split()
    while index < len(words) and words[index].startswith(("-", "+")):
        is_count = words[index] == "-j" and not "".join(words[index + 1 : index + 2]).isdigit()
        index += 2 if words[index] in takers and not is_count else 1
    return words[index:]


def name_of(words: list[str]) -> str | None:
    """None if the program is not written out, as in `$RUNNER test`."""
    if (program := _program(words[0])) is None:
        return None
    name = [program]
    while program in _VALUED and (len(name) == 1 or (len(name) == 2 and name[1] in _SECOND_LEVEL)):
        rest = _past_options(words[1:], _VALUED[program])
        before, words = words[-len(rest) - 1], rest
        word = unquoted(words[0]) if words else ""
        if name in (["npm"], ["pnpm"]):
            word = _ALIASES.get(word, word)
        if " ".join(name) in _TASK_RUNNERS:
            return " ".join([*name, word] if _is_task(word, before) else name)
        is_known = (
            all(part in _SUBCOMMANDS for part in word.split(":"))
            if program in _RUN_IS_OPTIONAL
            else word in _SUBCOMMANDS
        )
        # What follows `cargo run` or `docker run` is an argument, whatever it looks like.
        if not (is_known or word == "pip") or (name[1:] == ["run"] and program != "gh"):
            break
        name.append(word)
    return " ".join(name)


def _is_task(word: str, before: str) -> bool:
    is_name = _TASK.fullmatch(word) and masked(word) == word
    return word in _SUBCOMMANDS or bool(is_name and not _MAY_TAKE_A_VALUE.match(before))


@lru_cache(maxsize=4096)
def _program(word: str) -> str | None:
    """A program's name without its folder, version or extension, or None if it is no name."""
    if _POWERSHELL_ASSIGNMENT.match(word):
        return None
    program = re.sub(r"(?<=.)@.*|\.exe$|(?<=^python)[\d.]+$", "", _base(word))
    is_secret = len(program) >= _SHORTEST_KEY and masked(program) != program
    return program if _NAME.fullmatch(program) and not is_secret else None


@lru_cache(maxsize=4096)
def _base(word: str) -> str:
    return unquoted(word).rpartition("/")[2]
