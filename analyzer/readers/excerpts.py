"""The short pieces of text that reports keep: what was typed, and a call's error."""

import re

# Reports show half as much. The rest lets a secret be recognised where the cut goes through it.
_PROMPT_CHARS = 400
_ERROR_CHARS = 800
_SIGNS_OF_ADDITIONS = ("</", "--- ", "## My request", "(untrusted", "<system", "<<<")
# Most prompts need neither of the next two patterns, so they are compiled only on first use.
_INJECTED = (
    r"(?sm)<(system[-_]reminder|ide_\w+|environment_context|user_instructions|session_context"
    r"|hook_context|command-message|local-command-\w+|current_datetime|reminder|turn_aborted"
    r"|user-prompt-submit-hook|skill|file|image)(?: [^<>]*)?>.*?(?:</\1>|\Z)"
    r"|<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>.*?(?:<<<END_\w+>>>|\Z)"
    r"|--- Content from referenced files ---.*"
    r"|\A\s*# (?:Context from my IDE setup|Files mentioned by the user):.*?## My request for \w+:"
    r"|^[\w ]{1,40} \(untrusted[\w ,]*\):\n```json.*?(?:```|\Z)"
)
_WRAPPER = r"</?(?:command-name|command-args|bash-input|teammate-message|user_query)(?: [^<>]*)?>"
# Before what was typed, OpenClaw puts queued system lines and the time of day, and WordPress Studio
# the active site.
_ENVELOPE = re.compile(
    r"\A(?:\[Active site: [^\n]*\]\s*\n)?(?:\s*System(?: \(untrusted\))?: \[\d{4}-[^\n]*\n)*"
    r"\s*(?:\[[^\[\]\n]{0,120}\d{4}-\d\d-\d\d[ T]\d\d:\d\d[^\[\]\n]{0,20}\] )?"
)
# Claude Code starts a session with this when the user accepts a plan and clears the context.
_ACCEPTED_PLAN = re.compile(r"\s*Implement the following plan:\s*(?:#+ *(?:Plan: *)?(.+))?")
_HOOK_NOTICE = re.compile(
    r"(?:Stop|SubagentStop|(?:Pre|Post)ToolUse|SessionStart|UserPromptSubmit|TeammateIdle"
    r"|TaskCompleted)(?::\S+)? hook (?:feedback|success|additional context|blocking error):"
)
# Older versions of OpenClaw mark a subagent's result only by these words.
_ANNOUNCEMENT = re.compile(
    r"(?:\[[^\[\]\n]{1,120}\] ){0,3}(?:OpenClaw runtime context \(internal\):"
    r'|A (?:background task|subagent task|cron job) "[^\n]{0,999}" just '
    r"(?:completed|failed|timed out|finished))"
)
_NOTICE_TAG = re.compile(
    r"\s*<(system[-_](?:reminder|notification)|hook_context|hook_prompt|skill-context"
    r"|[\w-]+-hook)(?: [^<>]*)?>.*?</\1>\s*",
    re.DOTALL,
)
# These are the words of OpenCode 1 and 2, Claude Code and oh-my-pi. They are kept narrow, so that a
# program whose own work is to write titles is not taken for one of them.
_FOR_A_TITLE = (
    "You output ONLY a thread title|You name conversations so the user can find them"
    "|You are naming a coding session|word title using only the task"
)
_CODEX_FOR_A_TITLE = "Generate a concise, single-line task title of at most"
_INSTRUCTION_CHARS = 1000
_QUEUED = "[Queued user message from a previous active turn;"
_GO_ON = "\n\nContinue the current task from the existing transcript"


def asks_for_title(instructions: str, prompt: str = "") -> bool:
    """Whether an agent has its session named, by the system prompt and the last user message."""
    is_instructed = re.search(_FOR_A_TITLE, instructions[:_INSTRUCTION_CHARS]) is not None
    return is_instructed or prompt.startswith(_CODEX_FOR_A_TITLE)


def first_wording(prompt: str) -> str:
    """A prompt as it is in every attempt. OpenClaw adds words of its own when it tries again."""
    prompt = _ENVELOPE.sub("", prompt, count=1)
    if prompt.startswith(_QUEUED):
        return prompt.partition("\n")[2].rpartition(_GO_ON)[0] or prompt
    return prompt


def is_notice(text: str) -> bool:
    """Whether a message in the user's role holds only the words of a hook or of the agent."""
    position = 0
    while tag := _NOTICE_TAG.match(text, position):
        position = tag.end()
    return 0 < position == len(text) or bool(_HOOK_NOTICE.match(text) or _ANNOUNCEMENT.match(text))


def without_additions(text: str) -> str:
    """A prompt without what the agents wrap around it or add to it."""
    if any(sign in text for sign in _SIGNS_OF_ADDITIONS):
        return re.sub(_WRAPPER, " ", re.sub(_INJECTED, " ", text))
    return text


def typed_text(text: str) -> str | None:
    """The start of what was typed."""
    text = without_additions(text)
    if plan := _ACCEPTED_PLAN.match(text):
        text = f"Plan: {plan[1] or text[plan.end() :]}"
    start = _ENVELOPE.sub("", text.lstrip(), count=1)[: 10 * _PROMPT_CHARS]
    # Each word and its space take two characters or more, so the later words would be cut anyway.
    words = start.split(maxsplit=_PROMPT_CHARS // 2)
    return " ".join(words)[:_PROMPT_CHARS] or None


def error_text(result: str) -> str | None:
    """Programs name the cause at the start of their output or at its end, so both are kept."""
    text, half = result.strip(), _ERROR_CHARS // 2
    return (text if len(text) <= _ERROR_CHARS else f"{text[:half]} … {text[-half:]}") or None
