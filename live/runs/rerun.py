"""Running a saved session's calls again with turnclock's own tools."""

import shlex
from collections import defaultdict
from collections.abc import Sequence

from turnclock.analyzer.model.errors import TurnclockError
from turnclock.analyzer.model.report import SessionReport, ToolEvent
from turnclock.analyzer.sources.secrets import MASK
from turnclock.live.runs.shapes import Departure
from turnclock.live.servers.scripted.script import Call, Recording, Script, Step

_CLAUDE_TOOLS = {
    "Bash": ("command",),
    "Read": ("file_path", "offset", "limit"),
    "Write": ("file_path", "content"),
    "Edit": ("file_path", "old_string", "new_string"),
}


def for_own_tools(script: Script) -> Script:
    """Claude Code's basic tools differ from ours only in their names."""

    def own(call: Call) -> Call:
        if (keys := _CLAUDE_TOOLS.get(call.name)) is None:
            return call
        kept = {key.removeprefix("file_"): call.input[key] for key in keys if key in call.input}
        return Call(name=call.name.lower(), input=kept)

    def change(step: Step) -> Step:
        return step.model_copy(update={"tool_calls": [*map(own, step.tool_calls)]})

    return script.changed(change) if script.recording else script


def wrapper_for(script: Script | None, given: Sequence[str]) -> Sequence[str]:
    """A rerun keeps the wrapper of its saved session, unless the user names another."""
    if given or not (script and script.recording and _calls_a_shell(script)):
        return given
    if (logged := script.recording.shell) is None or any(MASK in word for word in logged):
        lack = (
            "does not say which wrapper its commands ran in"
            if logged is None
            else "has a masked secret in the wrapper of its commands"
        )
        raise TurnclockError(
            f"the saved session {lack}; name the wrapper with --shell or an arm's shell, "
            'or give "bash -c" to run them without one'
        )
    return logged


def refuse_to_unwrap(script: Script | None) -> None:
    """Another agent runs the calls with its own tools, so no wrapper can be kept."""
    if script and script.recording and script.recording.shell and _calls_a_shell(script):
        raise TurnclockError(
            f"the saved session's commands ran in {shlex.join(script.recording.shell)}, and "
            "another agent would run them without it; rerun it with turnclock run"
        )


def refuse_masked_calls(script: Script | None) -> None:
    """For a folder of the user's, in which such a call could write a mask over a real secret."""
    for number, step in enumerate(script.replies if script and script.recording else (), 1):
        if any(MASK in str(call.input) for call in step.tool_calls):
            raise TurnclockError(
                f"a call in reply {number} of the saved session has a masked secret, and could "
                "write that mask into your files; rerun it in a fresh workspace"
            )


def _calls_a_shell(script: Script) -> bool:
    return any(call.name == "bash" for step in script.replies for call in step.tool_calls)


def departure(recording: Recording, report: SessionReport) -> Departure | None:
    """The first call that fails now, and did not in the recording. Later replies may not fit."""
    made: dict[int, list[ToolEvent]] = defaultdict(list)
    for call in report["toolEvents"]:
        made[call["request"] or 0].append(call)
    for number, failed_then in enumerate(recording.failed_calls, 1):
        for call, failed in zip(made[number], failed_then, strict=False):
            if call["isError"] and not failed:
                return {"request": number, "toolName": call["toolName"], "line": call["line"]}
    return None


def departure_text(left: Departure) -> str:
    return (
        f"the run left the recording at request {left['request']}: its call to {left['toolName']} "
        "failed, or that tool is not there. The replies after it answer other results."
    )
