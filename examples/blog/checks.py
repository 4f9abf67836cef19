"""Checks of the suite's own. Each gets the run: its `workspace`, `values` and `result`."""

from typing import Any


def palette_is_kept(run: Any) -> bool:
    return "#7a4b2a" in (run.workspace / "index.html").read_text(encoding="utf-8")
