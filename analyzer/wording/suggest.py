"""The message for a misspelt name."""

from collections.abc import Iterable


def closest(name: str, known: Iterable[str]) -> str | None:
    from difflib import get_close_matches

    names = {option.lower(): option for option in known}
    return next((names[close] for close in get_close_matches(name.lower(), names, n=1)), None)


def unknown_name(what: str, name: str, known: Iterable[str]) -> str:
    names = {option.lower(): option for option in known}.values()
    if close := closest(name, names):
        return f"unknown {what} {name!r}; did you mean {close!r}?"
    return f"unknown {what} {name!r}; choose from {', '.join(names) or 'none'}"
