"""HTML pages. Their content policy forbids any script but ours, and any request to elsewhere."""

from base64 import b64encode
from collections.abc import Iterator
from datetime import datetime
from functools import cache
from hashlib import sha256
from importlib.resources import files

from jinja2 import Environment, FunctionLoader, StrictUndefined
from markupsafe import Markup

from turnclock.analyzer.model.links import key_of, linked_key
from turnclock.analyzer.output.render.plain import plain
from turnclock.analyzer.output.views.document import (
    Bar,
    Document,
    Dots,
    Facts,
    Linked,
    Notes,
    Table,
    Timeline,
    Trends,
)
from turnclock.analyzer.output.views.parts import MARK_LEGEND, name_of
from turnclock.analyzer.output.views.timeline import timeline

MOST_BYTES = 5_000_000
_BYTES_PER_SPAN = 700  # No span takes less, so a session can be ruled out before it is read again.
_SCRIPTS = (
    "dom",
    "place",
    "axis",
    "paint",
    "strip",
    "timeline",
    "tree",
    "session",
    "tables",
    "page",
)


def page(document: Document, filters: str) -> str:
    """One file, with as many of the linked sessions as fit."""
    body, embedded, left_out = fragment(document), {}, []
    room = MOST_BYTES - len(_whole(document, filters, body).encode())
    for key, session in _by_importance(document).items():
        totals = session.session["withSubagents"]
        fits = (
            (totals["requests"] or 0) + (totals["toolCalls"] or 0) + 10
        ) * _BYTES_PER_SPAN < room
        text = fragment(session.load()) if fits else None
        if text and (size := len(text.encode())) < room:
            embedded[key], room = text, room - size
        else:
            left_out.append((key, name_of(session.session), session.session["session"]["path"]))
    return _whole(document, filters, body, embedded=embedded, left_out=left_out)


def served_page(document: Document, filters: str, stamp: str) -> str:
    """A page that fetches its sessions, and fetches again when `stamp` is out of date."""
    return _whole(document, filters, fragment(document), stamp=stamp)


def fragment(document: Document) -> Markup:
    own = next((block.session for block in document.blocks if isinstance(block, Timeline)), None)
    template = _templates().get_template("document.html")
    return Markup(template.render(document=document, key=own and key_of(own), layout_of=timeline))


def _whole(document: Document, filters: str, body: Markup, **more: object) -> str:
    script = "".join(_asset(f"{name}.js") for name in _SCRIPTS)
    now = datetime.now().astimezone()
    return (
        _templates()
        .get_template("page.html")
        .render(
            {"embedded": {}, "left_out": [], "stamp": None} | more,
            document=document,
            body=body,
            filters=filters,
            zone=f"{now:%Z} (UTC{now:%z})".removesuffix(" (UTC+0000)"),
            style=Markup(_asset("page.css") + _asset("charts.css")),
            script=Markup(script),
            script_digest=b64encode(sha256(script.encode()).digest()).decode(),
            marks=MARK_LEGEND,
            most_megabytes=MOST_BYTES // 10**6,
        )
    )


def _by_importance(document: Document) -> dict[str, Linked]:
    """The sessions in the order in which the page first links to them, with long lists last."""
    sessions = {key_of(linked.session): linked for linked in document.sessions}
    blocks = sorted(
        document.blocks,
        key=lambda b: isinstance(b, Dots | Trends) + (isinstance(b, Table) and b.is_list) / 2,
    )
    keys = (linked_key(link) for block in blocks for link in _links(block) if link)
    return {key: sessions[key] for key in keys if key in sessions} | sessions


def _links(block: object) -> Iterator[str | None]:
    if isinstance(block, Bar | Facts):
        yield from block.links.values()
    elif isinstance(block, Notes):
        yield from (note.link for note in block.items)
    elif isinstance(block, Table):
        yield from block.links


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=FunctionLoader(_asset),
        autoescape=True,
        finalize=lambda value: plain(value) if type(value) is str else value,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment


@cache
def _asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text(encoding="utf-8")
