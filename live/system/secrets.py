"""Keeping provider keys away from tools and out of logs."""

import os
import re
from collections.abc import Mapping

_PROVIDER_KEY = re.compile(
    r"ANTHROPIC_.*|CLAUDE_CODE_OAUTH_TOKEN|AWS_BEARER_TOKEN_BEDROCK|(AZURE_OPENAI|OPENAI|CODEX"
    r"|GEMINI|GOOGLE|OPENROUTER|MISTRAL|GROQ|XAI|DEEPSEEK|TOGETHER|FIREWORKS|CEREBRAS)_API_KEY"
)
_SHORTEST_KEY = 8
# Local servers take any key. Hiding a word that stands in for one would only garble the text.
_DUMMY = re.compile(
    r"[a-z]{,16}|[A-Z]{,16}|(sk-)?(no[-_]key([-_]required)?|not[-_]needed|lm-studio|dummy[-_]key)"
)


def _keys(environment: Mapping[str, str]) -> list[str]:
    """Each key as it is sent: without the white space around it, and apart from its
    header's name.
    """
    keys = []
    for name, value in environment.items():
        if _PROVIDER_KEY.fullmatch(name) and name.endswith("HEADERS"):
            keys += [line.split()[-1] for line in value.splitlines() if line.strip()]
        elif _PROVIDER_KEY.fullmatch(name) and name.endswith(("KEY", "TOKEN", "BEDROCK")):
            keys.append(value.strip())
    return [key for key in keys if len(key) >= _SHORTEST_KEY and not _DUMMY.fullmatch(key)]


def without_keys(environment: Mapping[str, str]) -> dict[str, str]:
    keys = _keys(os.environ)
    return {
        name: value
        for name, value in environment.items()
        if not _PROVIDER_KEY.fullmatch(name) and not any(key in value for key in keys)
    }


class Scrubber:
    def __init__(self, given: Mapping[str, str] | None = None) -> None:
        """`given` is an agent's environment, which may hold keys that ours does not."""
        self.keys = _keys(os.environ) + _keys(given or {})

    def __call__(self, text: str) -> str:
        for key in self.keys:
            text = text.replace(key, "[key hidden]")
        return text
