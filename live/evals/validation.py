"""Everything that can be found wrong with a suite before any run is paid for."""

import os
import re
import shutil
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from turnclock.analyzer.model.errors import TurnclockError
from turnclock.analyzer.settings.userfiles import load_written
from turnclock.analyzer.sources.files import read_text
from turnclock.analyzer.wording.suggest import unknown_name
from turnclock.live.agent.settings import system_prompt
from turnclock.live.agent.tools.mcp_servers import require_mcp
from turnclock.live.evals.isolation import WORKSPACE
from turnclock.live.evals.plan import settings_of
from turnclock.live.evals.suite import Arm, Case, Suite
from turnclock.live.evals.values import RUN_VALUES, fill, script_in
from turnclock.live.servers.proxy import upstream_url

Problem = tuple[str, str]
"""A key, and what is wrong there."""

_OUTSIDE_KEYS = {"command", "reads_case", "env", "system", "script", "base_url", "pace", "upstream"}


def load_suite(path: Path) -> Suite:
    suite = load_written(Suite, path).with_shared_keys()
    if found := dict.fromkeys(_problems(suite, path.parent)):
        raise TurnclockError(*(f"{path}: {key}: {message}" for key, message in found))
    return suite


def _attempt(key: str, action: Callable[..., object], *arguments: Any) -> Iterator[Problem]:
    try:
        action(*arguments)
    except TurnclockError as error:
        yield from ((key, message) for message in error.args)


def _problems(suite: Suite, folder: Path) -> Iterator[Problem]:
    if suite.baseline is not None and suite.baseline not in suite.arms:
        yield "baseline", unknown_name("arm", suite.baseline, suite.arms)
    for key, names in (("arms", list(suite.arms)), ("cases", [case.name for case in suite.cases])):
        counts = Counter(name.lower() for name in names)
        yield from (
            (key, f"the name {name!r} is used twice") for name, n in counts.items() if n > 1
        )
    for name, arm in suite.arms.items():
        yield from _arm(f"arms.{name}", arm, folder)
    for index, case in enumerate(suite.cases):
        key = f"cases[{index}]"
        yield from _folders(key, case, folder)
        yield from _checks(key, case, folder)
        yield from _attempt(key, settings_of, case.settings_on(Arm()), folder)
        for name in case.arms or suite.arms:
            if name in suite.arms:
                yield from _pairing(key, case, name, case.settings_on(suite.arms[name]), folder)
            else:
                yield f"{key}.arms", unknown_name("arm", name, suite.arms)


def _arm(key: str, arm: Arm, folder: Path) -> Iterator[Problem]:
    yield from _attempt(key, settings_of, arm, folder)
    for name, server in arm.mcp_servers.items():
        is_plain = server.command.isidentifier() and "PATH" not in {**arm.env, **server.env}
        if is_plain and not server.disabled and not shutil.which(server.command):
            yield f"{key}.mcpServers.{name}", f"the program {server.command!r} was not found"
    if isinstance(arm.command, str) and "{prompt}" in arm.command:
        advice = 'use a list such as [agent, "{prompt}"], or "$TURNCLOCK_PROMPT" in the string'
        yield f"{key}.command", f"a prompt is never pasted into a shell string; {advice}"
    elif isinstance(arm.command, list) and not script_in(arm.command[:1]):
        program, search = arm.command[0], arm.env.get("PATH")
        if "$" not in program + (search or "") and not shutil.which(program, path=search):
            yield f"{key}.command", f"the program {program!r} was not found"


def _pairing(key: str, case: Case, name: str, arm: Arm, folder: Path) -> Iterator[Problem]:
    if arm.script and arm.base_url:
        yield key, f"with arm {name} it has both a script and a baseUrl; keep one"
    if arm.upstream is not None:
        yield from _attempt(f"arms.{name}.upstream", upstream_url, arm.upstream)
        if arm.command is None or arm.script or arm.base_url:
            yield f"arms.{name}.upstream", "it needs a command, and no script or baseUrl"
    if arm.command is None:
        yield from _attempt(f"{key}.mcpServers", require_mcp) if arm.mcp_servers else ()
    else:
        if (case.answers is not None or case.follow_ups) and not arm.reads_case:
            advice = (
                "have the command read $TURNCLOCK_CASE and set readsCase: true, "
                "or leave the arm out with arms:"
            )
            yield key, f"arm {name} would ignore its answers or followUps; {advice}"
        if arm.system and "{system}" not in "".join(arm.command) and not arm.reads_case:
            advice = "put {system} among its arguments, or read $TURNCLOCK_CASE with readsCase"
            yield f"arms.{name}", f"the command would ignore the system prompt; {advice}"
        for unused in sorted(arm.model_fields_set - _OUTSIDE_KEYS):
            alias = Arm.model_fields[unused].alias
            yield f"arms.{name}", f"{alias} has no effect on a command; pass it in the command"
    if case.setup is None:
        known = dict.fromkeys(RUN_VALUES, "")
        checks = [check.model_dump(exclude={"command"}) for check in case.checks]
        for text in (case.prompt, *case.follow_ups, _system(arm, folder), str(checks)):
            yield from _attempt(key, fill, text, known)
        for text in arm.env.values():
            yield from _attempt(f"arms.{name}.env", fill, text, {**os.environ, **known})


def _system(arm: Arm, folder: Path) -> str:
    try:
        return system_prompt(arm.system, folder) or ""
    except TurnclockError:
        return ""  # Reported with the arm.


def _folders(key: str, case: Case, folder: Path) -> Iterator[Problem]:
    named = [("fixture", case.fixture), ("workspace", case.workspace)]
    for field, value in named + [("bystanders", name) for name in case.bystanders]:
        if value is not None and not (path := folder / os.path.expanduser(value)).is_dir():
            beside = [p.name for p in path.parent.glob("*") if p.is_dir()]
            yield f"{key}.{field}", f"{value}: {unknown_name('folder', path.name, beside)}"
    if case.workspace and (case.fixture or case.bystanders):
        yield f"{key}.workspace", "it is used in place, so it cannot have a fixture or bystanders"
    names = [WORKSPACE, *((folder / name).resolve().name for name in case.bystanders)]
    if len(set(names)) < len(names):
        yield f"{key}.bystanders", f"each needs a folder name of its own, other than {WORKSPACE}"


def _checks(key: str, case: Case, folder: Path) -> Iterator[Problem]:
    if not case.checks:
        yield f"{key}.checks", "give at least one check, here or for the whole suite"
    for index, check in enumerate(case.checks):
        where = f"{key}.checks[{index}].{check.kind}"
        if check.http and not (case.serve or case.setup):
            yield where, "nothing serves the page; add serve: {command: ...} to the case"
        if check.asked and not check.asked.matches and case.answers is None:
            yield where, "the agent cannot ask in this case; add answers: [] or a list of answers"
        if check.python:
            yield from _attempt(where, _find_function, check.python, folder)


def _find_function(reference: str, folder: Path) -> None:
    file, _, function = reference.rpartition(":")
    source = read_text(folder / file)
    try:
        compile(source, file, "exec", dont_inherit=True)
    except SyntaxError as error:
        raise TurnclockError(f"{file}: line {error.lineno}: {error.msg}") from error
    # Running the file could have side effects, so this only catches a name that it never mentions.
    if function not in re.findall(r"\w+", source):
        defined = re.findall(r"^def (\w+)", source, re.MULTILINE)
        raise TurnclockError(unknown_name("function", function, defined))
