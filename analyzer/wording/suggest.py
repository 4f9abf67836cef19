"""The message for a misspelt name."""

from collections.abc import Iterable


def unknown_name(what: str, name: str, known: Iterable[str]) -> str:
    from difflib import get_close_matches

    names = {option.lower(): option for option in known}
    if close := get_close_matches(name.lower(), names, n=1):
        return f"unknown {what} {name!r}; did you mean {names[close[0]]!r}?"
    return f"unknown {what} {name!r}; choose from {', '.join(names.values()) or 'none'}"
