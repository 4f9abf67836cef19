"""ATIF trajectories, as Harbor and Terminal-Bench write them."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from turnclock.analyzer.model.errors import NotASession
from turnclock.analyzer.model.session import Session
from turnclock.analyzer.readers.agent import Agent, Head, JsonLines, Reader
from turnclock.analyzer.readers.atif.beside import continued, main_files, parts_of, read_parts
from turnclock.analyzer.readers.atif.records import Trajectory
from turnclock.analyzer.readers.atif.thread import NAME, TOOLS, session_of
from turnclock.analyzer.readers.documents import DocumentReader
from turnclock.analyzer.sources.untyped import text_field

if TYPE_CHECKING:
    from turnclock.analyzer.model.report import Identity


def _reader(path: Path, head: Head, whole_text: bool) -> Reader:
    def read(trajectory: Trajectory) -> Session:
        parts = read_parts(path)
        return session_of(continued(trajectory, parts), parts, whole_text)

    return DocumentReader(Trajectory, read)


def _sniff(record: dict[str, Any], path: Path) -> Head | None:
    if not (text_field(record, "schema_version") or "").startswith("ATIF") or "steps" not in record:
        return None
    if any(main.exists() for main in main_files(path)):
        raise NotASession("is a part of the trajectory beside it, and is read along with that")
    return Head(text_field(record, "trajectory_id") or text_field(record, "session_id"))


def _made_from(session: "Identity") -> list[str | None]:
    """Harbor makes up an id for an agent that has none. A trial's `agent` folder has one run."""
    writer = (session["agentVersion"] or "").partition(" ")[0]
    return [session["id"], writer if Path(session["path"]).parent.name == "agent" else None]


AGENT = Agent(
    NAME,
    (
        JsonLines(
            name=NAME,
            sniff=_sniff,
            reader=_reader,
            side_files=parts_of,
            neighbours=main_files,
            is_document=True,
            made_from=_made_from,
        ),
    ),
    TOOLS,
    aliases=("harbor", "terminal-bench"),
    telltale=r'"schema_version":"ATIF',
    log_names=r"trajectory.*\.json",
)
