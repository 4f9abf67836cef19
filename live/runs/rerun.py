"""Running a saved session's calls again with turnclock's own tools."""

from collections import defaultdict

from turnclock.analyzer.model.report import SessionReport, ToolEvent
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
