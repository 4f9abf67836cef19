"""Shortening a text without breaking the names in it."""

import re

_PATH = re.compile(
    r"(?:~|…|[A-Z]:)?[/\\][^/\\\s]+[/\\](?:\S| (?=[A-Z]))+|[\w.@-]+(?:/[\w.@$+\[\]()-]+)+/?",
    re.ASCII,
)
"""A space before a capital, as in `My Projects`, is part of a path. Others begin an argument."""
_SEPARATOR = re.compile(r"[/\\]")


def clipped(text: str | None, most: int) -> str:
    """Cuts at a space, a slash or a `|`, unless one word takes most of the room.

    A path loses its first folders instead, because people know a file by its name.
    """
    if text is None or len(text) <= most:
        return text or ""
    if _PATH.fullmatch(text):
        starts = [separator.start() for separator in _SEPARATOR.finditer(text[:-1])]
        text = "…" + text[next((at for at in starts if len(text) - at < most), starts[-1]) :]
        return text if len(text) <= most else text[: most - 1] + "…"
    end = max(text.rfind(" ", 0, most), *(text.rfind(mark, 0, most - 1) + 1 for mark in "/|"))
    return text[: end if end > most // 3 else most - 1].rstrip() + "…"


def cut_at(text: str | None, most: int) -> str:
    """For a text that keeps its layout, and so is cut at exactly this many characters."""
    return text[:most] + "…" * (len(text) > most) if text else ""
