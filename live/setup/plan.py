"""The changes that `turnclock setup` would make. Nothing is written until all are known."""

import os
import re
import shlex
import shutil
import stat
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from turnclock.analyzer.model.errors import TurnclockError, os_cause
from turnclock.analyzer.output.atomic import write_atomically
from turnclock.analyzer.readers import agents
from turnclock.analyzer.readers.agent import StatusLine
from turnclock.analyzer.sources.untyped import text_field
from turnclock.live.setup.json_text import parsed, with_member, without_member

_SKILL = Path(__file__).with_name("skill.md")
_SKILL_NAME = "SKILL.md"
_OUR_MARK = "<!-- turnclock setup wrote this file"
_NEW_SETTINGS = "{\n}\n"


@dataclass(slots=True)
class Change:
    path: Path
    text: str | None
    """The file's new text. None deletes it."""
    said: str


@dataclass(slots=True)
class Plan:
    changes: list[Change] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)
    """What stays as the user had it, although turnclock would have put something there."""

    def apply(self) -> None:
        written = {c.path: [c.text.encode()] for c in self.changes if c.text is not None}
        for path in written:
            path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(written, private=())
        for path in (change.path for change in self.changes if change.text is None):
            path.unlink()
            # Remove the empty folders that setup made, and stop at the first that is not empty.
            with suppress(OSError):
                for folder in path.parents[: 3 if path.name == _SKILL_NAME else 1]:
                    folder.rmdir()


def plan(home: Path, environment: Mapping[str, str], removes: bool) -> Plan:
    made, program = Plan(), None if removes else _own_command()
    folders = (own for agent in agents() for own in agent.skills.folders(home, environment))
    # Some people link one folder of skills to the other.
    for folder in {os.path.realpath(own): own for own in folders}.values():
        _plan_skill(made, folder / "turnclock" / _SKILL_NAME, program)
    for line in filter(None, (agent.status_line for agent in agents())):
        (path,) = line.settings.folders(home, environment)
        _plan_status_line(made, line, path, program)
    for path in (change.path for change in made.changes):
        if path.exists() and not path.stat().st_mode & stat.S_IWUSR:
            raise TurnclockError(f"{path}: is read-only, so nothing was changed")
    return made


def _own_command() -> str:
    """An agent may have another PATH than this terminal, so the command has its whole path."""
    script = shutil.which("turnclock", path=os.path.dirname(sys.executable))
    script = script or (sys.argv[0] if Path(sys.argv[0]).stem == "turnclock" else None)
    words = [Path(script or sys.executable).absolute().as_posix()]
    return shlex.join(words if script else [*words, "-P", "-m", "turnclock"])


def _plan_skill(made: Plan, path: Path, program: str | None) -> None:
    before = _text_of(path)
    after = program and _SKILL.read_text("utf-8").replace("TURNCLOCK", program)
    if before is not None and _OUR_MARK not in before:
        made.kept.append(f"{path} was not written by turnclock, so it stays as it is.")
    elif before != after:
        verb = "Delete" if after is None else "Add" if before is None else "Replace"
        made.changes.append(Change(path, after, f"{verb} the skill {path}"))


def _plan_status_line(made: Plan, line: StatusLine, path: Path, program: str | None) -> None:
    before = _text_of(path)
    text = before if before and before.strip() else _NEW_SETTINGS
    try:
        setting = parsed(text).get(line.key)
    except (ValueError, RecursionError) as error:
        raise TurnclockError(f"{path}: cannot be parsed, so nothing was changed: {error}") from None
    command = text_field(setting, "command") or ""
    if setting is not None and not _is_ours(command):
        if program and not re.search(r"turnclock\S* statusline", command):
            made.kept.append(
                f"The status line in {path} stays. To add turnclock's below it, have its "
                f"script also pipe its input to: {program} statusline"
            )
    elif program is None and setting is not None:
        after = without_member(text, line.key)
        is_empty = after == _NEW_SETTINGS and not path.is_symlink()
        said = f"Take the status line out of {path}"
        made.changes.append(Change(path, None if is_empty else after, said))
    elif program and command != (wanted := f"{program} statusline"):
        # Options that the user has added to our line, such as its padding, are kept.
        value = line.setting(wanted) | (setting or {}) | {"command": wanted}
        after = with_member(without_member(text, line.key), line.key, value)
        made.changes.append(Change(path, after, f"Set the status line in {path} to: {wanted}"))


def _is_ours(command: str) -> bool:
    """Whether the command runs only `turnclock statusline`, from any path."""
    with suppress(ValueError):
        program, *rest = shlex.split(command)
        is_script = Path(program).stem == "turnclock" and rest == ["statusline"]
        return is_script or rest == ["-P", "-m", "turnclock", "statusline"]
    return False


def _text_of(path: Path) -> str | None:
    """Line endings and a byte order mark are kept as they are."""
    try:
        return path.read_bytes().decode()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise TurnclockError(f"{path}: {os_cause(error)}; nothing was changed") from error
    except UnicodeDecodeError as error:
        raise TurnclockError(f"{path}: is not UTF-8 text, so nothing was changed") from error
