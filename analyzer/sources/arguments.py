"""Finding what a tool call is about among its arguments, which have like names in every agent."""

import re
import shlex

from turnclock.analyzer.model.session import ToolCall
from turnclock.analyzer.sources.untyped import loose_json
from turnclock.analyzer.wording.clip import cut_at

ARGUMENT_CHARS = 4000
_PATCHED_FILE = re.compile(r"^\*\*\* (?:Add|Update|Delete) File: (.+)", re.MULTILINE)
_FILE_PATH = re.compile(r"(?:[/~]|\w:[/\\])[^\n*?|]*|[\w.@/\\$\[\]()+-]+\.\w+")
_ARGUMENT_KEYS = (
    *("command", "cmd", "pattern", "query", "path", "file_path", "filePath", "url", "skill"),
    *("name", "description"),
)


def argument_of(call: ToolCall) -> str | None:
    """A launch that the user rejected has become a question, but keeps its description."""
    is_launch = call.kind != "tool" and not call.is_shell
    return main_argument(loose_json(call.args), is_launch) if call.args else None


def main_argument(args: object, is_launch: bool) -> str | None:
    """A subagent's launch goes by its description."""
    if isinstance(args, dict):
        keys = ("description", *_ARGUMENT_KEYS) if is_launch else _ARGUMENT_KEYS
        args = next((args[key] for key in keys if args.get(key)), None)
    if isinstance(args, list):
        args = " ".join(map(str, args))
    return cut_at(args, ARGUMENT_CHARS) if isinstance(args, str) else None


def file_names(argument: str) -> list[str]:
    """The files that a main argument names, without their folders. It may be a path or a patch."""
    paths = [argument] if _FILE_PATH.fullmatch(argument) else _PATCHED_FILE.findall(argument)
    return [re.split(r"[/\\]", path.rstrip("/\\\r"))[-1] for path in paths]


def shell_line(args: object) -> str:
    if isinstance(args, dict):
        args = args.get("command") or args.get("cmd")
    if isinstance(args, list):
        return shlex.join(map(str, args))
    return args if isinstance(args, str) else ""
