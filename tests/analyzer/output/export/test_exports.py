import json
import re
from base64 import b64encode
from collections import defaultdict
from itertools import pairwise
from pathlib import Path

import duckdb
import pytest
from google.protobuf.json_format import ParseDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

import turnclock
from benchmarks.truth import recordings
from tests.builders import BAKERY, RECORDINGS, ROOT, column, recorded
from turnclock.analyzer.model.report import threads
from turnclock.analyzer.output.export.otlp import otlp_lines

SOURCES = [path for r in recordings() for path in (r / "logs", r / "stream.jsonl") if path.exists()]


def measured(report):
    def of(thread):
        rows = [
            (row["durationMs"], row["precision"])
            for row in thread["requests"] + thread["toolEvents"]
        ]
        tokens = {key: value for key, value in thread["usage"].items() if key != "costUsd"}
        return (
            thread["timing"],
            thread["breakdown"],
            tokens,
            rows,
            thread["session"]["ending"],
            thread["blindSpots"],
        )

    return [of(thread) for session in report["sessions"] for thread in threads(session)]


@pytest.mark.parametrize("source", SOURCES, ids=lambda path: str(path.relative_to(RECORDINGS)))
def test_our_reader_gets_the_same_figures_back_from_otlp(source):
    original = turnclock.analyze(source)
    Path("spans.jsonl").write_bytes(b"".join(otlp_lines(original["sessions"])))
    again = turnclock.analyze("spans.jsonl")
    assert measured(again) == measured(original)
    cost = original["totals"]["costUsd"]
    assert again["totals"]["costUsd"] == (cost and pytest.approx(cost))


def test_opentelemetry_proto_reads_the_otlp(cli):
    batch = cli("export", BAKERY, "--to", "otlp", "--out", "-").json
    for span in batch["resourceSpans"][0]["scopeSpans"][0]["spans"]:
        # OTLP JSON writes ids in hex, where protobuf's own JSON has base64.
        span.update(
            {k: b64encode(bytes.fromhex(v)).decode() for k, v in span.items() if k.endswith("Id")}
        )
    spans = ParseDict(batch, ExportTraceServiceRequest()).resource_spans[0].scope_spans[0].spans
    chats = [span for span in spans if span.name == "chat claude-sonnet-4-6"]
    assert sum(span.end_time_unix_nano - span.start_time_unix_nano for span in chats) == 149 * 10**9
    assert {(len(span.trace_id), len(span.span_id)) for span in spans} == {(16, 8)}
    assert [span.status.code for span in chats].count(2) == 1


def test_an_export_may_replace_an_export_but_not_a_log(cli):
    Path("log.jsonl").write_bytes(BAKERY.read_bytes())
    codes = [
        cli("export", BAKERY, "--to", "otlp", "--out", out).code
        for out in ("a.jsonl", "a.jsonl", "log.jsonl")
    ]
    assert codes == [0, 0, 2]


def test_slices_on_one_track_never_overlap(cli):
    sources = recorded("claude-code-2.1.358/subagents"), recorded("codex-0.177.3/parallel")
    cli("export", *sources, "--to", "perfetto", "--out", "trace.json")
    tracks = defaultdict(list)
    for event in json.loads(Path("trace.json").read_text())["traceEvents"]:
        if event["ph"] == "X":
            tracks[event["pid"], event["tid"]].append((event["ts"], event["ts"] + event["dur"]))
    totals = turnclock.analyze(*sources)["totals"]
    assert sum(map(len, tracks.values())) >= totals["requests"] + totals["toolCalls"]
    assert all(a[1] <= b[0] for slices in tracks.values() for a, b in pairwise(sorted(slices)))


def test_duckdb_runs_the_queries_in_the_docs(cli):
    cli("export", ROOT / "sample_sessions", "--to", "parquet", "--out", "tables")
    queries = re.findall(r"```sql\n(.*?)```", (ROOT / "docs" / "reports.md").read_text(), re.DOTALL)
    models, tools = (duckdb.sql(query).fetchall() for query in queries)
    assert [row[:2] for row in models[:2]] == [("claude-opus-4-6", 173), ("claude-sonnet-4-6", 31)]
    assert tools[0] == (str(BAKERY), "inspect_design", 108_000)


@pytest.mark.parametrize("kind", ["parquet", "csv"])
def test_tables_add_up_to_the_totals_and_keep_nulls(cli, kind):
    sources = [
        RECORDINGS / "codex-0.177.3/parallel/stream.jsonl",
        recorded("gemini-0.72.0/subagents"),
    ]
    cli("export", *sources, "--to", kind, "--out", "t")
    rows = duckdb.sql(f"SELECT parent, wallMs, totalTokens FROM 't/sessions.{kind}'").fetchall()
    assert (column(rows, 0), rows[0][1]) == ([None, None, 2, 2], None)
    assert sum(column(rows, 2)) == turnclock.analyze(*sources)["totals"]["totalTokens"]
