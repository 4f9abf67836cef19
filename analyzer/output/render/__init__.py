"""One module per output format. None computes a figure."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Literal

from msgspec import Struct

if TYPE_CHECKING:
    from turnclock.analyzer.output.views.document import Document
    from turnclock.analyzer.output.views.outcomes import Outcome

OutputFormat = Literal["text", "json", "jsonl", "markdown", "html", "junit", "github"]
EXTENSIONS: dict[str, OutputFormat] = {
    ".txt": "text",
    ".json": "json",
    ".jsonl": "jsonl",
    ".md": "markdown",
    ".markdown": "markdown",
    ".html": "html",
    ".htm": "html",
    ".xml": "junit",
}


class Presentation(Struct, frozen=True):
    """A command's result, ready for any format."""

    data: object
    lines: Iterable[object]
    document: Callable[[bool], "Document"]
    """Takes whether there is room for everything, as on a page."""
    outcomes: Callable[[], list["Outcome"]] = list
    filters: str = ""
    """The filters that chose the sessions, in words."""


def render(shown: Presentation, output: OutputFormat, terminal: bool = False) -> Iterable[bytes]:
    """Imports only the format in use, to start quickly."""
    if output in ("json", "jsonl"):
        from turnclock.analyzer.output.render import data

        return data.indented(shown.data) if output == "json" else data.lines(shown.lines)
    if output == "text":
        from turnclock.analyzer.output.render.text import text

        rendered = text(shown.document(False), terminal)
    elif output == "markdown":
        from turnclock.analyzer.output.render.markdown import markdown

        rendered = markdown(shown.document(False))
    elif output == "html":
        from turnclock.analyzer.output.render.page import page

        rendered = page(shown.document(True), shown.filters)
    elif output == "junit":
        from turnclock.analyzer.output.render.junit import junit

        rendered = junit(shown.outcomes())
    else:
        from turnclock.analyzer.output.render.annotations import annotations

        rendered = annotations(shown.outcomes())
    return [rendered.encode("utf-8", "replace")]
