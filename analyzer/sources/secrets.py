"""Masking keys, tokens and passwords in text that is about to be shown or stored."""

import json
import re
from contextlib import suppress
from functools import lru_cache

from turnclock.analyzer.sources.secret_patterns import is_secret_name, secrets_in

MASK = "[masked]"
_JSON_STRING = rb'(?:("[\w-]{1,80}")(\s*:\s*))?("[^"\\\n]*(?:\\.[^"\\\n]*)*"?)(?=(\s*:)?)'
_WORTH_REMEMBERING = r"(?=.*\d)(?=.*[A-Za-z])\S{8,}"


@lru_cache(maxsize=1024)
def masked(text: str) -> str:
    """For showing. A mask that was padded when it was stored becomes short again."""
    return unpadded(padded(text, set()))


def unpadded(safe: str) -> str:
    return re.sub(r"(?<=\[masked\])\*+", "", safe) if MASK in safe else safe


def padded(text: str, known: set[str]) -> str:
    """For storing. Each mask is padded to the length of its secret, so that sizes stay true.

    The values in `known` are masked wherever they stand. Secrets that are found are added to it.
    """
    parts, done = [], 0
    for start, end in sorted(secrets_in(text)):
        if end > done and not text.startswith(MASK, start):
            secret = text[max(start, done) : end]
            parts += [text[done:start], _mask_for(secret)]
            done = end
            if re.fullmatch(_WORTH_REMEMBERING, secret):
                known.add(secret)
    text = "".join([*parts, text[done:]]) if parts else text
    for secret in sorted(known, key=len, reverse=True):
        text = text.replace(secret, _mask_for(secret))
    return text


def padded_json(data: bytes, known: set[str]) -> bytes:
    """Masks the string values in JSON or JSON lines, and leaves every other byte as it is."""

    def replace(match: re.Match[bytes]) -> bytes:
        key, gap, literal, is_key = match.groups(b"")
        if is_key:
            return match[0]
        written = literal.decode(errors="replace")
        with suppress(ValueError):
            text: str = json.loads(written)
            lead = "secret='" if key and is_secret_name(key[1:-1].decode()) else ""
            safe = padded(lead + text, known).removeprefix(lead)
            return match[0] if safe == text else key + gap + json.dumps(safe).encode()
        # The string is cut or damaged, so it is masked as it was written.
        return key + gap + padded(written, known).encode()

    return re.sub(_JSON_STRING, replace, data)


def _mask_for(secret: str) -> str:
    return MASK.ljust(len(secret), "*")
