"""The rows of a page's table. A template takes several times as long for a list of sessions."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import zip_longest

from markupsafe import Markup

from turnclock.analyzer.output.render.plain import plain
from turnclock.analyzer.output.views.document import Cell, Table

_LONG_CHARS = 24
_TEXT, _LONG_TEXT = Markup("<td>{}</td>"), Markup('<td class="text">{}</td>')
_NUMBER = Markup('<td class="n" data-order="{}">{}</td>')
_LINK = Markup('<a href="#{}" tabindex="-1">{}</a>')


def html_rows(table: Table) -> Markup:
    rows = zip_longest(table.rows, table.links)
    return Markup("".join(["<tr>" + "".join(_cells(*row)) + "</tr>\n" for row in rows]))


def _cells(row: list[str | Cell], link: str | None) -> Iterator[str]:
    """The row's own link goes on its first cell."""
    for cell in row:
        if isinstance(cell, str):
            yield _cell(cell, link, True, None)
        else:
            yield _cell(cell.text, cell.link or link, cell.is_text, cell.order)
        link = None


@lru_cache(maxsize=2**15)
def _cell(text: str, link: str | None, is_text: bool, order: float | None) -> Markup:
    content = _LINK.format(link, plain(text)) if link and text else plain(text)
    if not is_text:
        return _NUMBER.format(order, content)
    return (_LONG_TEXT if len(text) > _LONG_CHARS else _TEXT).format(content)
