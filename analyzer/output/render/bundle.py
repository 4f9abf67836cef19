"""The page's files. Its modules are joined into one script, so that a saved page is one file."""

import re
from functools import cache
from graphlib import TopologicalSorter
from importlib.resources import files

_IMPORT = re.compile(r'^import [^;]*?"\./(\w+)\.js";\n', re.MULTILINE)
_STYLES = ("page", "tables", "charts", "session")


@cache
def asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text(encoding="utf-8")


def style() -> str:
    return "".join(asset(f"styles/{name}.css") for name in _STYLES)


@cache
def script() -> str:
    """The modules then share one scope, so no two may use the same name at their top level."""
    needs: dict[str, list[str]] = {}
    due = ["main"]
    for name in due:
        needs[name] = _IMPORT.findall(_module(name))
        due += [other for other in needs[name] if other not in due]
    joined = "".join(map(_module, TopologicalSorter(needs).static_order()))
    return '"use strict";\n' + re.sub(r"(?m)^export ", "", _IMPORT.sub("", joined))


def _module(name: str) -> str:
    return asset(f"scripts/{name}.js")
