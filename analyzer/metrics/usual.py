"""How long a model's requests, a command or a tool usually take in someone's history."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from turnclock.analyzer.metrics.intervals import percentile_ms
from turnclock.analyzer.model.report import SessionReport, threads
from turnclock.analyzer.model.running import State, Usual
from turnclock.analyzer.model.table import Rows

_FEWEST_SAMPLES = 20
_Thing = tuple[State, str | None]


def usual_of(sessions: Iterable[SessionReport]) -> Usual:
    samples: dict[tuple[State, str | None, str | None], list[int]] = defaultdict(list)
    for session in sessions:
        project = session["session"]["project"]
        for (state, doing), ms in (pair for own in threads(session) for pair in _samples(own)):
            if ms is not None:
                samples[state, doing, None].append(ms)
                # The same command does other work in another project, and a model does not.
                if project and state in ("tool", "hook"):
                    samples[state, doing, project].append(ms)
    enough = ((key, sorted(own)) for key, own in samples.items() if len(own) >= _FEWEST_SAMPLES)
    return {
        key: (percentile_ms(own, 0.5) or 0, percentile_ms(own, 0.95) or 0) for key, own in enough
    }


def _samples(thread: SessionReport) -> Iterator[tuple[_Thing, int | None]]:
    requests, calls = Rows.of(thread["requests"]), Rows.of(thread["toolEvents"])
    for model, stop, ms in requests.zipped("model", "stopReason", "durationMs"):
        if model and stop not in ("error", "aborted"):
            yield ("model", model), ms
    for kind, name, command, ms in calls.zipped("kind", "toolName", "command", "durationMs"):
        if kind != "question":
            yield (("subagents", name) if kind == "subagent" else ("tool", command or name)), ms
    for event, start, end in Rows.of(thread["waits"]).zipped("event", "startedAtMs", "endedAtMs"):
        if event:
            yield ("hook", event), end - start
    for compaction in thread["compactions"]:
        yield ("compacting", None), compaction["durationMs"]
