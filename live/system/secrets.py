"""Keeping provider keys away from tools, and all secrets out of what is stored."""

import os
import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path

from turnclock.analyzer.output.atomic import write_atomically
from turnclock.analyzer.sources.files import lines_of
from turnclock.analyzer.sources.secret_patterns import is_secret_name
from turnclock.analyzer.sources.secrets import MASK, padded, padded_json

_PROVIDER_KEY = re.compile(
    r"ANTHROPIC_.*|CLAUDE_CODE_OAUTH_TOKEN|AWS_BEARER_TOKEN_BEDROCK|(AZURE_OPENAI|OPENAI|CODEX"
    r"|GEMINI|GOOGLE|OPENROUTER|MISTRAL|GROQ|XAI|DEEPSEEK|TOGETHER|FIREWORKS|CEREBRAS)_API_KEY"
)
# A short value, a common word or a path stands in a log for many other reasons.
_NOT_WORTH_HIDING = re.compile(r".{,7}|[a-z]{,11}|[/~].*")
_SHORTEST_KEY = 8
# Local servers take any key. Hiding a word that stands in for one would only garble the text.
_DUMMY = re.compile(
    r"[a-z]{,16}|[A-Z]{,16}|(sk-)?(no[-_]key([-_]required)?|not[-_]needed|lm-studio|dummy[-_]key)"
)


def keys_in(environment: Mapping[str, str]) -> list[str]:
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


def _secrets_in(environment: Mapping[str, str]) -> set[str]:
    """The values of variables such as GITHUB_TOKEN, and secrets inside others, such as a URL."""
    found: set[str] = set()
    for name, value in environment.items():
        padded(value, found)
        if is_secret_name(name) and not _NOT_WORTH_HIDING.fullmatch(value.strip()):
            found.add(value.strip())
    return found


def without_keys(environment: Mapping[str, str]) -> dict[str, str]:
    keys = keys_in(os.environ)
    return {
        name: value
        for name, value in environment.items()
        if not _PROVIDER_KEY.fullmatch(name) and not any(key in value for key in keys)
    }


class Scrubber:
    def __init__(self, given: Mapping[str, str] | None = None) -> None:
        """`given` is an agent's environment, which may hold keys that ours does not."""
        self.keys = keys_in(os.environ) + keys_in(given or {})
        self._environments = dict(os.environ), dict(given or {})

    @cached_property
    def _secrets(self) -> set[str]:
        """Found on first use, since each tool call has a scrubber that needs only the keys."""
        return {secret for own in self._environments for secret in _secrets_in(own)}

    def __call__(self, text: str) -> str:
        """Hides provider keys, which not even the model may see."""
        for key in self.keys:
            text = text.replace(key, MASK)
        return text

    def stored_text(self, text: str) -> str:
        """Masks every secret, also where one that was masked earlier turns up without its name."""
        return padded(self(text), self._secrets)

    def stored_json(self, data: bytes) -> bytes:
        return padded_json(self(data.decode(errors="replace")).encode(), self._secrets)

    def copy_logs(self, targets: Mapping[Path, Path]) -> None:
        self.write_logs({target: lines_of(source) for source, target in targets.items()})

    def write_logs(self, logs: Mapping[Path, Iterable[bytes]]) -> None:
        """Writes a private, masked copy of each log at its target: all of them, or none."""
        copies = {target: map(self.stored_json, lines) for target, lines in logs.items()}
        for target in copies:
            target.parent.mkdir(0o700, parents=True, exist_ok=True)
        write_atomically(copies, private=copies)
