"""One self-contained HTML file. Its content policy forbids any request and any other script."""

from base64 import b64encode
from hashlib import sha256
from html import escape as escape_markup
from importlib.resources import files

import orjson

from turnclock.analyzer.output.render.plain import plain
from turnclock.analyzer.output.views.document import (
    Bar,
    Block,
    Cell,
    Document,
    Dots,
    Facts,
    Note,
    Notes,
    Table,
    Timeline,
)
from turnclock.analyzer.output.views.parts import MARK_LEGEND
from turnclock.analyzer.output.views.timeline import timeline

_OPEN_ROWS = 30


def escape(text: str) -> str:
    return escape_markup(plain(text))


def page(document: Document) -> str:
    script = _asset("axis.js") + _asset("paint.js") + _asset("timeline.js") + _asset("page.js")
    digest = b64encode(sha256(script.encode()).digest()).decode()
    policy = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; "
    policy += f"script-src 'sha256-{digest}'"
    legend = " · ".join(f"{mark} {meaning}" for mark, meaning in MARK_LEGEND.items())
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<link rel="icon" href="data:,">
<title>{escape(document.title)} · turnclock</title>
<style>{_asset("page.css")}</style>
<main>
<header><div><h1>{escape(document.title)}</h1><p>{escape(document.subtitle)}</p></div>
<button id="theme" type="button">Light / dark</button></header>
{"".join(map(_draw, document.filled()))}
<footer>{legend} · made by turnclock</footer>
</main>
<script>{script}</script>
</html>
"""


def _asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text(encoding="utf-8")


def _draw(block: Block) -> str:
    match block:
        case Bar():
            return _bar(block)
        case Facts():
            pairs = (f"<div><dt>{escape(k)}</dt><dd>{escape(v)}</dd></div>" for k, v in block.rows)
            return f'<dl class="facts">{"".join(pairs)}</dl>\n'
        case Notes():
            items = "".join(map(_note, block.items))
            return f'<section>{_heading(block.title)}<ul class="notes">{items}</ul></section>\n'
        case Table():
            return _table(block)
        case Dots():
            return _dots(block)
        case Timeline():
            return _timeline(block)


def _heading(title: str) -> str:
    return f"<h2>{escape(title)}</h2>" if title else ""


def _bar(bar: Bar) -> str:
    cells = "".join(
        f'<i class="{key}" style="flex:{ms}" title="{text}"></i>' for key, ms, text in bar.parts
    )
    keys = "".join(f'<li><i class="{key}"></i>{text}</li>' for key, _, text in bar.parts)
    drawn = f'<div class="bar">{cells}</div><ul class="key">{keys}</ul>'
    return f"<section><h2>{bar.total}</h2>{drawn}</section>\n"


def _note(note: Note) -> str:
    label = f'<span class="label">{escape(note.label)}</span>' if note.label else ""
    advice = f"<small>→ {escape(note.advice)}</small>" if note.advice else ""
    body = f"{label}<span>{escape(note.text)}{advice}</span>"
    if note.target:
        thread, line = note.target
        body = f'<button type="button" data-thread="{thread}" data-line="{line}">{body}</button>'
    return f'<li class="{note.tone}">{body}</li>'


def _table(table: Table) -> str:
    def cell(value: str | Cell) -> str:
        if isinstance(value, str):
            return f"<td>{escape(value)}</td>"
        order = "" if value.order is None else value.order
        return f'<td class="n" data-order="{order}">{escape(value.text)}</td>'

    heads = "".join(
        f'<th scope="col" class="{"n" if table.is_numeric(index) else ""}">'
        + (f'<button type="button">{escape(name)}</button></th>' if name else "</th>")
        for index, name in enumerate(table.columns)
    )
    rows = "".join(f"<tr>{''.join(map(cell, row))}</tr>\n" for row in table.rows)
    is_long = len(table.rows) > _OPEN_ROWS
    title = f"{table.title} ({len(table.rows):,})" if is_long else table.title
    return (
        f"<details{'' if is_long else ' open'}><summary>{_heading(title or 'Table')}</summary>"
        f'<div class="scroll"><table><thead><tr>{heads}</tr></thead><tbody>{rows}</tbody></table>'
        "</div></details>\n"
    )


def _dots(dots: Dots) -> str:
    top, top_caption = max(point for _, points, _ in dots.series for point in points)

    def mark(shape: str, value: float, caption: str, index: int = 1) -> str:
        place = f"left:{100 * value / (top or 1):.2f}%;margin-top:{(index % 3 - 1) * 5}px"
        return f'<i class="{shape}" style="{place}" title="{caption}"></i>'

    rows = "".join(
        f'<span>{escape(name)}</span><div class="track">'
        + "".join(mark("dot", *point, index) for index, point in enumerate(points, 1))
        + f"{mark('median', *middle)}</div><span>median {middle[1]}</span>"
        for name, points, middle in dots.series
    )
    scale = f'<span></span><div class="scale"><span>0</span><span>{top_caption}</span></div>'
    return (
        f'<section><h3>{escape(dots.title)}</h3><div class="dots">{rows}{scale}</div></section>\n'
    )


def _timeline(block: Timeline) -> str:
    layout = timeline(block.session)
    if layout is None:
        return ""
    data = orjson.dumps(layout).decode().replace("<", "\\u003c")
    return f'{_asset("timeline.html")}<script id="spans" type="application/json">{data}</script>\n'
