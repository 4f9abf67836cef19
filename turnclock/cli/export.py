"""`turnclock export`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal

import typer

from turnclock.analyzer.metrics.commits import by_commit
from turnclock.analyzer.model.codes import NO_LISTS
from turnclock.analyzer.model.errors import TurnclockError, os_cause
from turnclock.analyzer.model.report import SessionReport, has_blind_spot
from turnclock.analyzer.output.atomic import check_writable, write_named
from turnclock.analyzer.output.export import otlp, perfetto
from turnclock.analyzer.output.export.benchmark import benchmarks
from turnclock.analyzer.output.private import refuse_tracked
from turnclock.analyzer.output.render.data import indented
from turnclock.analyzer.settings.config import load_config
from turnclock.analyzer.wording.units import counted
from turnclock.cli import options
from turnclock.cli.outputs import refuse_to_overwrite_log
from turnclock.cli.query import query_for, read, refuse_summaries, warn
from turnclock.cli.streams import emit, say
from turnclock.cli.targets import Targets


@options.with_shared_options
def command(
    shared: options.Shared,
    paths: options.Paths,
    to: Annotated[
        Literal["perfetto", "otlp", "parquet", "csv", "benchmark"], typer.Option(help="The format.")
    ],
    out: Annotated[
        Path,
        typer.Option(metavar="DEST", help="A file, or - for stdout. For tables, a folder."),
    ],
    include_copied: options.IncludeCopied = False,
) -> None:
    """Hand the data to other tools."""
    as_tables, piped = to in ("parquet", "csv"), str(out) == "-"
    with_text = not shared.redact and to != "benchmark"
    if as_tables:
        _make_folder(out)
    elif not piped:
        check_writable(out)
        refuse_to_overwrite_log(out, exporting=True)
    if with_text and not piped:
        for path in out.glob(f"*.{to}") if as_tables else [out]:
            refuse_tracked(path)
    config = load_config(shared.config)
    targets = Targets.typed(paths)
    query = query_for(
        shared, config, targets.ids, with_text=with_text, include_copied=include_copied
    )
    report = read(targets, query, shared.redact).report
    warn(report)
    sessions = report["sessions"]
    if to in ("perfetto", "otlp"):
        refuse_summaries(report, "export")
    if as_tables:
        from turnclock.analyzer.output.export import tables

        encode = tables.csv if to == "csv" else tables.parquet
        made = {out / f"{name}.{to}": table for name, table in tables.tables(sessions).items()}
        private = made if with_text else ()
        write_named({path: [encode(table)] for path, table in made.items()}, private)
        for path, table in made.items():
            say(f"wrote {path} ({len(table):,} rows)")
        if any(has_blind_spot(session, NO_LISTS) for session in sessions):
            say("warning: sessions that were saved with --summary have no requests or calls")
        return
    if to == "perfetto" and (untimed := sum(s["timing"]["wallMs"] is None for s in sessions)):
        say(f"warning: {untimed} of the sessions have no times to draw")
    chunks = {"perfetto": perfetto.trace, "otlp": otlp.otlp_lines, "benchmark": _benchmark}[to](
        sessions
    )
    if piped:
        emit(chunks)
    else:
        write_named({out: chunks}, [out] if with_text else ())
        say(f"wrote {out}")


def _benchmark(sessions: list[SessionReport]) -> Iterator[bytes]:
    """The action keeps a history of its own, so it gets only the newest commit."""
    *earlier, newest = by_commit(sessions).values()
    if earlier:
        say(f"left out {counted(len(earlier), 'earlier commit')}")
    if not (figures := list(benchmarks(newest))):
        raise TurnclockError("every run was lost to an error outside the agent; rerun them")
    return indented(figures)


def _make_folder(out: Path) -> None:
    if str(out) == "-":
        raise TurnclockError("tables go into a folder; name one with --out")
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise TurnclockError(f"{out}: cannot be a folder for tables: {os_cause(error)}") from error
    check_writable(out / "sessions")
