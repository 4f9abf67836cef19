"""Which spans make a session, and which of them belong to its subagents."""

from collections import defaultdict
from collections.abc import Iterable
from math import inf

from turnclock.analyzer.model.session import Session
from turnclock.analyzer.readers.observing import has_failed
from turnclock.analyzer.readers.otel.thread import Node, SpanThread
from turnclock.analyzer.sources.otlp import Signal

_DEEPEST_SUBAGENT = 20
_WORK = ("request", "call", "agent", "extra")


def traced_sessions(spans: Iterable[Signal], whole_text: bool) -> list[Session]:
    traces: dict[str, dict[str, Node]] = defaultdict(dict)
    for span in spans:
        traces[span.trace][span.id or f"#{len(traces[span.trace])}"] = Node(span)
    rooted = [(root, trace) for trace in traces.values() for root in _roots(trace)]
    _adopt_attempts([node for trace in traces.values() for node in trace.values()])
    groups: dict[str, list[Node]] = defaultdict(list)
    for root, trace in rooted:
        if any(node.role in _WORK for node in root.tree()):
            groups[_conversation(root, trace)].append(root)
    return [_session(name, roots, whole_text, 0) for name, roots in groups.items()]


def _session(name: str, roots: list[Node], whole_text: bool, depth: int) -> Session:
    """Walks down from the roots, and leaves each subagent's spans to a session of its own."""
    own: list[Node] = []
    launched: dict[Node, list[Node]] = defaultdict(list)
    stack: list[tuple[Node, Node | None]] = [(root, None) for root in roots]
    while stack:
        node, owner = stack.pop()
        if owner and depth < _DEEPEST_SUBAGENT and _starts_subagent(node, owner):
            launched[owner if owner.role == "call" else node].append(node)
            continue
        if node.role in ("agent", "chain"):
            # Only the outermost is a turn. Those within it are wrappers, or nodes of a graph.
            is_turn = owner is None or owner.is_session
            counts = is_turn and (node.role == "agent" or any(n.role in _WORK for n in node.tree()))
        else:
            # A framework and its SDK may both trace one request. Only the inner span counts.
            counts = node.role != "request" or not any(c.role == "request" for c in node.children)
        own += [node] if counts else []
        encloses = (
            node.role in ("call", "agent") or node.is_session or (counts and node.role == "chain")
        )
        stack += [(child, node if encloses else owner) for child in node.children]
    session = SpanThread(whole_text, name).build(own, set(launched))
    session.path = min(roots, key=lambda root: root.position).span.path
    session.subagents = [
        _session(_subagent_id(tops[0], by, name), tops, whole_text, depth + 1)
        for by, tops in sorted(launched.items(), key=lambda item: item[0].position)
    ]
    return session


def _subagent_id(top: Node, launch: Node, parent: str) -> str:
    """Copilot CLI gives a subagent its parent's id, so there the launching call names it."""
    own = top.span.text("gen_ai.conversation.id")
    return (launch.span.text("gen_ai.tool.call.id") if own == parent else own) or launch.span.id


def _starts_subagent(node: Node, owner: Node) -> bool:
    if node.is_session:
        return True
    if owner.role == "call" and node.role == "request":
        # A tracer's context can outlast a call, as in Qwen Code's terminal interface.
        return (node.span.start or 0) < (owner.span.end or inf)
    if owner.role == "call":
        return node.role == "agent"
    return node.role == "agent" and not owner.is_session and not owner.is_wrapper


def _adopt_attempts(nodes: list[Node]) -> None:
    """Gives each request its HTTP spans.

    Tracers that work by callbacks do not make a request's span the parent of its HTTP spans. Such a
    span goes to the request during which it ran, if only one of its service was running.
    """
    requests = [node for node in nodes if node.role == "request"]
    for request in requests:
        request.attempts = [node for node in request.tree() if node.role == "http"]
    adopted = {attempt for request in requests for attempt in request.attempts}
    strays = (node for node in nodes if node.role == "http" and node not in adopted)
    running: list[Node] = []
    known = {None, *(node.span.id for node in nodes)}
    for node in sorted([*requests, *strays], key=lambda node: node.span.start or 0):
        running = [other for other in running if (other.span.end or 0) > (node.span.start or 0)]
        if node.role == "request":
            running.append(node)
        elif len(near := [r for r in running if r.span.resource == node.span.resource]) == 1:
            near[0].attempts.append(node)
        elif not running and has_failed(node.span) and node.span.parent_id not in known:
            node.role = "request"  # The run was killed, and its request's span was never sent.


def _roots(trace: dict[str, Node]) -> list[Node]:
    """Links the trace into trees. Spans whose parents form a cycle become roots."""
    roots: list[Node] = []
    for node in trace.values():
        parent = trace.get(node.span.parent_id or "")
        (parent.children if parent else roots).append(node)
    stranded = set(trace.values()).difference(*(root.tree() for root in roots))
    for node in stranded:
        node.children = []
    return roots + [node for node in trace.values() if node in stranded]


def _conversation(root: Node, trace: dict[str, Node]) -> str:
    """The session's id: the conversation's, or else the trace's.

    A bare SDK makes a trace of each request, so those are gathered under their service's name.
    """
    for node in root.tree():
        if named := node.span.text("gen_ai.conversation.id"):
            return named
    is_bare = root.role == "request" and all(
        n.role == "http" for n in trace.values() if n is not root
    )
    if root.span.parent_id or root.role == "agent" or (len(trace) > 1 and not is_bare):
        return root.span.trace
    resource = root.span.resource
    return str(resource.get("service.instance.id") or resource.get("service.name"))
