"""The trajectories of mini-swe-agent 1 and 2."""

from pathlib import Path
from typing import Any

from turnclock.analyzer.readers.agent import Agent, Head, Home, JsonLines, Reader
from turnclock.analyzer.readers.documents import DocumentReader
from turnclock.analyzer.readers.mini.records import Trajectory
from turnclock.analyzer.readers.mini.thread import NAME, TOOLS, MiniThread
from turnclock.analyzer.sources.untyped import text_field


def _reader(path: Path, head: Head, whole_text: bool) -> Reader:
    return DocumentReader(Trajectory, lambda run: MiniThread(run, whole_text).session)


def _sniff(record: dict[str, Any], path: Path) -> Head | None:
    is_ours = (text_field(record, "trajectory_format") or "").startswith(NAME)
    return Head(text_field(record, "instance_id")) if is_ours and "messages" in record else None


AGENT = Agent(
    NAME,
    (JsonLines(name=NAME, sniff=_sniff, reader=_reader, is_document=True),),
    TOOLS,
    telltale=r'"trajectory_format":"mini-swe-agent|"mini_version":',
    homes=(
        Home(".config", "mini-swe-agent", "XDG_CONFIG_HOME", "MSWEA_GLOBAL_CONFIG_DIR"),
        Home("Library/Application Support", "mini-swe-agent"),
    ),
    programs=("mini-swe-agent",),
    common_programs=("mini",),
    log_options=("-o", "--output"),
    log_names=r".*\.traj\.json",
)
