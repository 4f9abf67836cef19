"""Text from a log, made safe to print on one line."""

import re

_BREAKS = r"[\t\n\r\u0085\u2028\u2029]+"
# Controls, what reorders text, surrogates, and what XML forbids.
_ACTIVE = "[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
# CI runners obey `##[error]`, `##vso[...]` and `##teamcity[...]` anywhere in a line.
_COMMAND_ANYWHERE = re.compile(r"##(?=\w*\[)")


def plain(text: str) -> str:
    if not text.isprintable():
        text = re.sub(_ACTIVE, lambda match: ascii(match[0])[1:-1], re.sub(_BREAKS, " ", text))
    return _COMMAND_ANYWHERE.sub("# #", text) if "##" in text else text


def plain_lines(text: str) -> str:
    """For a page, where line breaks and tabs can stay."""
    return re.sub(
        rf"(?![\n\t]){_ACTIVE}", lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n")
    )


def without_commands(lines: str) -> str:
    """GitHub Actions obeys a line that starts with two colons. Wrapping can start one anywhere."""
    return re.sub(r"(?m)^(\s*):(?=:)", r"\1: ", lines)
