"""HTML pages. Their content policy forbids any script but ours, and any request to elsewhere."""

from base64 import b64encode
from collections.abc import Iterator
from datetime import datetime
from functools import cache
from hashlib import sha256

from jinja2 import Environment, FunctionLoader, StrictUndefined
from markupsafe import Markup
from xxhash import xxh3_64_hexdigest

from turnclock.analyzer.model.codes import PHASES
from turnclock.analyzer.model.links import key_of, linked_key
from turnclock.analyzer.output.render.bundle import asset, script, style
from turnclock.analyzer.output.render.html_rows import html_rows
from turnclock.analyzer.output.render.plain import plain, plain_lines
from turnclock.analyzer.output.views.document import (
    Bar,
    Document,
    Facts,
    Folded,
    Linked,
    Notes,
    Table,
    Timeline,
    filled,
)
from turnclock.analyzer.output.views.parts import MARK_LEGEND, name_of
from turnclock.analyzer.output.views.timeline import timeline

MOST_BYTES = 5_000_000
_BYTES_PER_SPAN = 600  # No span takes less, so a session can be ruled out before it is read again.


def page(document: Document, filters: str) -> str:
    """One file, with as many of the linked documents as fit."""
    body, embedded, left_out = fragment(document), {}, []
    room = MOST_BYTES - len(_whole(document, filters, body).encode())
    for linked in _by_importance(document):
        text = fragment(linked.load()) if _least_bytes(linked) < room else None
        if text and (size := len(text.encode())) < room:
            embedded[linked.key], room = text, room - size
        elif session := linked.session:
            left_out.append((linked.key, name_of(session), session["session"]["path"]))
    return _whole(document, filters, body, embedded=embedded, left_out=left_out)


def served_page(document: Document, filters: str, stamp: str) -> str:
    """A page that fetches its sessions, and fetches again when `stamp` is out of date."""
    return _whole(document, filters, fragment(document), stamp=stamp)


def fragment(document: Document) -> Markup:
    own = next((block.session for block in document.blocks if isinstance(block, Timeline)), None)
    return Markup(
        _templates()
        .get_template("document.html")
        .render(document=document, key=own and key_of(own), is_running=own and "running" in own)
    )


def _whole(document: Document, filters: str, body: Markup, **more: object) -> str:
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
            style=Markup(style()),
            script=Markup(script()),
            script_digest=b64encode(sha256(script().encode()).digest()).decode(),
            marks=MARK_LEGEND,
            most_megabytes=MOST_BYTES // 10**6,
        )
    )


def _least_bytes(linked: Linked) -> int:
    if linked.session is None:
        return 0
    totals = linked.session["withSubagents"]
    return ((totals["requests"] or 0) + (totals["toolCalls"] or 0) + 10) * _BYTES_PER_SPAN


def _by_importance(document: Document) -> list[Linked]:
    """In the order in which the page first links to them, with long lists last."""
    known = {linked.key: linked for linked in document.linked}
    blocks = sorted(document.blocks, key=lambda block: isinstance(block, Table) and block.is_list)
    keys = (linked_key(link) for block in blocks for link in _links(block) if link)
    return list(({key: known[key] for key in keys if key in known} | known).values())


def _links(block: object) -> Iterator[str | None]:
    if isinstance(block, Bar):
        yield from block.links.values()
    elif isinstance(block, Facts):
        yield from (lead.link for leads in block.leads.values() for lead in leads)
    elif isinstance(block, Notes):
        yield from (lead.link for note in block.items for lead in note.leads)
    elif isinstance(block, Folded):
        yield from (link for own in block.blocks for link in _links(own))
    elif isinstance(block, Table):
        yield from block.links


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=FunctionLoader(asset),
        autoescape=True,
        finalize=lambda value: plain(value) if type(value) is str else value,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.globals |= {
        "filled": filled,
        "layout_of": timeline,
        "html_rows": html_rows,
        "phases": PHASES,
    }
    environment.filters |= {
        "digest": lambda html: xxh3_64_hexdigest(html.encode(errors="replace")),
        "lines": lambda text: Markup.escape(plain_lines(text)),
        "percent": lambda share: f"{100 * share:.2f}%",
    }
    return environment
