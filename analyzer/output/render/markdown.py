"""Markdown for a pull request comment or a step summary. It holds no conversation text."""

import re
from collections.abc import Iterator

from turnclock.analyzer.output.render.plain import plain, without_commands
from turnclock.analyzer.output.render.text import GLYPHS
from turnclock.analyzer.output.views.document import Bar, Document, Facts, Notes, Table, text_of

MAX_BYTES = 65_000  # A GitHub comment holds 65,536 characters; a step summary holds more.
_CUT = "\n> Cut here to fit a pull request comment. The JSON output has everything.\n"
_BAR_CELLS = 40
_MARKUP = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|^[#>+=-]|(?<=^\d)[.)](?= )")
_LINKING = re.compile(r"@|#(?=\d)|:(?=//)|(?<=www)\.|:(?=[\w+-]+:)|(?<=\bGH)-(?=\d)", re.IGNORECASE)
_ICONS = {"good": "✅ ", "bad": "❌ ", "warn": "⚠️ "}


def escape(text: str) -> str:
    """A zero-width space stops mentions, issue links, URLs and emoji codes."""
    safe = _LINKING.sub("\\g<0>\u200b", plain(text))
    safe = safe.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return _MARKUP.sub(r"\\\g<0>", safe)


def _with_code(text: str) -> str:
    """What stands in backticks is for typing, so it must be copied without any escapes."""
    parts = re.split(r"(?<=\s)(`[^`]+`)(?!`)", text)
    return "".join(plain(part) if index % 2 else escape(part) for index, part in enumerate(parts))


def markdown(document: Document) -> str:
    lines = [f"### {escape(document.title)}", "", escape(document.subtitle)]
    for block in document.filled():
        if drawn := list(_draw(block)):
            lines += ["", *drawn]
    whole = without_commands("\n".join(lines) + "\n").encode()
    if len(whole) <= MAX_BYTES:
        return whole.decode()
    return whole[: whole.rfind(b"\n", 0, MAX_BYTES - len(_CUT)) + 1].decode() + _CUT


def _draw(block: object) -> Iterator[str]:
    if isinstance(block, Bar):
        total = sum(ms for _, ms, _ in block.parts) or 1
        cells = (
            GLYPHS[key][0] * max(1, round(_BAR_CELLS * ms / total)) for key, ms, _ in block.parts
        )
        yield f"**{block.total}** `{''.join(cells)}`"
        yield ""
        keys = (f"`{GLYPHS[key][0]}` {caption}" for key, _, caption in block.parts)
        yield " · ".join(filter(None, (*keys, block.aside)))
    elif isinstance(block, Facts):
        yield from (f"- **{label}:** {escape(value)}" for label, value in block.rows)
    elif isinstance(block, Notes) and not block.private:
        yield from _heading(block.title)
        for note in block.items:
            label = f"**{escape(note.label.rstrip(':'))}:** " if note.label else ""
            advice = f"  \n  → {_with_code(note.advice)}" if note.advice else ""
            yield f"- {_ICONS.get(note.tone, '')}{label}{escape(note.text)}{advice}"
    elif isinstance(block, Table):
        yield from _heading(block.title)
        shown = [i for i, name in enumerate(block.columns) if name != block.private_column]
        yield _row([escape(block.columns[i]) for i in shown])
        yield _row(["--:" if block.is_numeric(i) else "---" for i in shown])
        yield from (_row([escape(text_of(row[i])) for i in shown]) for row in block.rows)


def _heading(title: str) -> list[str]:
    return [f"#### {escape(title)}", ""] if title else []


def _row(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |"
