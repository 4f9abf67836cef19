"""One self-contained HTML file. Its content policy forbids any request and any other script."""

from base64 import b64encode
from functools import cache
from hashlib import sha256
from importlib.resources import files

from jinja2 import Environment, FunctionLoader, StrictUndefined
from markupsafe import Markup

from turnclock.analyzer.output.render.plain import plain
from turnclock.analyzer.output.views.document import Document
from turnclock.analyzer.output.views.parts import MARK_LEGEND
from turnclock.analyzer.output.views.timeline import timeline

_SCRIPTS = ("axis.js", "paint.js", "timeline.js", "page.js")


def page(document: Document) -> str:
    script = "".join(map(_asset, _SCRIPTS))
    return (
        _templates()
        .get_template("page.html")
        .render(
            document=document,
            style=Markup(_asset("page.css")),
            script=Markup(script),
            script_digest=b64encode(sha256(script.encode()).digest()).decode(),
            marks=MARK_LEGEND,
            layout_of=timeline,
        )
    )


@cache
def _templates() -> Environment:
    return Environment(
        loader=FunctionLoader(_asset),
        autoescape=True,
        finalize=lambda value: plain(value) if type(value) is str else value,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def _asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text(encoding="utf-8")
