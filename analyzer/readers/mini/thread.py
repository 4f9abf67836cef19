"""mini-swe-agent's messages as requests and calls. A message's place stands for a line number."""

import re

import msgspec

from turnclock.analyzer.model.codes import UNTIMED_REQUESTS
from turnclock.analyzer.model.session import BlindSpot, Request, StopReason, ToolCall
from turnclock.analyzer.readers.agent import Tools
from turnclock.analyzer.readers.fields import text_of
from turnclock.analyzer.readers.mini.records import Action, Message, Response, Trajectory
from turnclock.analyzer.readers.providers import classify
from turnclock.analyzer.readers.thread import Thread, fail, hidden_retries, no_times

NAME = "mini-swe-agent"
TOOLS = Tools(shells=("bash",))
_STOPS: dict[str | None, StopReason] = {
    "length": "length",
    "max_output_tokens": "length",
    "content_filter": "error",
}
_LIMITS = ("LimitsExceeded", "TimeExceeded", "RepeatedFormatError")
_RETRIES = hidden_retries("mini-swe-agent does not log errors that it retried")
_NO_TIMES = no_times("this version of mini-swe-agent logs no times")
_NO_START = BlindSpot(
    UNTIMED_REQUESTS,
    ("wallMs", "activeMs", "modelMs"),
    "mini-swe-agent 2 does not log when its first request began",
)
# Version 1 has a reply's command, and a result's exit code, only in their texts.
_COMMAND = re.compile(r"(?s)```(?:bash|mswea_bash_command)\s*\n(.*?)\n```")
_FAILED = re.compile(r"\s*(?:<returncode>-?[1-9]|The last command .{0,9999} timed out)", re.DOTALL)
_NOT_RUN = "action was not executed"


class MiniThread(Thread):
    def __init__(self, run: Trajectory, whole_text: bool) -> None:
        super().__init__(NAME, TOOLS, whole_text)
        session, self.config = self.session, run.info.config
        session.agent_version, session.cwd = (
            run.info.mini_version,
            self.config.environment.cwd or None,
        )
        session.family_cost = run.info.model_stats.instance_cost or None
        self.waiting: list[ToolCall] = []
        self.ready_at: int | None = None
        for line, message in enumerate(run.messages, 1):
            seconds = message.extra.timestamp or message.timestamp
            at = round(seconds * 1000) if seconds else None
            self._message(message, line, at)
            self.touch(at)
            self.ready_at = at or self.ready_at
        session.id = run.instance_id or next(filter(None, (r.key for r in session.requests)), None)
        session.blind_spots.append(_RETRIES)
        if not (self.prompt and session.prompts[0].at):
            session.blind_spots.append(_NO_START if session.first_at else _NO_TIMES)
        self._end(run.info.exit_status, run.messages)

    def _message(self, message: Message, line: int, at: int | None) -> None:
        text, why = text_of(message.content), message.extra.interrupt_type
        if message.role == "assistant" or message.object == "response":
            self._calls(self._reply(message, line, at), message, line)
        elif why == "FormatError":  # Version 2 keeps a reply without a command only here.
            self._reply(message, line, at)
        elif message.role in ("system", "exit"):
            return
        elif self.prompt is None:
            self.add_prompt(line, at, self._task(text))
        elif why in ("UserNewTask", "UserInterruption"):
            self.waiting = []
            self.add_prompt(line, at, text)
        elif self.waiting:
            self._result(self.waiting.pop(0), message, at)

    def _task(self, text: str) -> str:
        """The first message is the task inside a template."""
        before, _, after = (self.config.agent.instance_template or "").partition("{{task}}")
        task = text.removeprefix(before)
        return task.partition(after[:40])[0] if after.strip() else task

    def _reply(self, message: Message, line: int, at: int | None) -> Request:
        stored, request = message.extra.response, self.add_request(line)
        response = stored if isinstance(stored, Response) else message
        request.key, request.model = response.id, response.model or self.config.model.model_name
        request.place(self.ready_at, at, "inferred")
        self.waiting = []
        outputs = response.outputs()
        is_reply = message.role == "assistant"
        for content in [message.content] if is_reply else (own.content for own in outputs):
            self.add_text(request, text_of(content))
        if message.extra.interrupt_type and response is message:
            request.has_text = None  # The reply itself was not kept.
        elif message.extra.interrupt_type and any(own.is_call for own in outputs):
            request.has_text = True  # It is not empty, although its call could not be used.
        if usage := response.neutral(request.model):
            usage.cost = message.extra.cost or None
            request.use(usage)
        request.stop = _STOPS.get(response.reason(), "stop")
        if request.stop == "error":
            fail(request, response.reason(), failure="other")
        return request

    def _calls(self, request: Request, message: Message, line: int) -> None:
        actions = message.extra.actions
        if actions is None:
            commands = _COMMAND.findall(text_of(message.content))
            actions = [Action(commands[0])] if len(commands) == 1 else []
        for action in actions:
            args = msgspec.json.encode({"command": action.command})
            self.waiting.append(self.add_call(request, line, action.tool_call_id, "bash", args))
            request.stop = "toolUse"

    def _result(self, call: ToolCall, message: Message, at: int | None) -> None:
        """A reply's commands run one after another, and their results are stamped together."""
        extra, text = message.extra, text_of(message.content) or text_of(message.output)
        # The command that hands in the work ends the run, and so is logged as not run.
        failed = bool(extra.returncode or _FAILED.match(text)) and extra.exception_info != _NOT_RUN
        self.add_result(call, text, failed)
        is_alone = self.last is not None and len(self.last.calls) == 1
        call.place(
            self.last.end if self.last else None, at, "inferred" if is_alone else "upperBound"
        )
        call.firm, call.may_wait = True, self.config.agent.mode == "confirm"

    def _end(self, status: str | None, messages: list[Message]) -> None:
        """Any other status is the name of the exception that ended the run."""
        if status == "Submitted":
            self.set_ending("completed")
            for call in self.waiting:
                call.finished, call.is_error, call.output_chars = True, False, 0
                call.place(self.ready_at, self.ready_at, "inferred")
        elif status:
            self.session.stopped_by = status
            self.set_ending("aborted" if status == "KeyboardInterrupt" else "error")
            said = (text_of(last.content) for last in messages[-1:] if last.role == "exit")
            cause = f"{status}: {next(said, '')}"
            if status not in _LIMITS and not self.waiting and classify(cause)[0] != "other":
                fail(self.add_request(len(messages)), cause)
