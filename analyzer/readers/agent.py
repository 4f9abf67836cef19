"""How a reader's package describes its agent. The rest of turnclock knows an agent only by this."""

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from msgspec import Struct

from turnclock.analyzer.model.codes import LOST_TELEMETRY
from turnclock.analyzer.model.running import Published
from turnclock.analyzer.model.session import Damage, Session
from turnclock.analyzer.model.settings import OWN_AGENT, Settings
from turnclock.analyzer.sources.records import Consumer

if TYPE_CHECKING:
    from turnclock.analyzer.model.report import Identity
    from turnclock.analyzer.sources.otlp import Signal

_GAP = Damage(LOST_TELEMETRY, None, "a part of the telemetry is missing")
Search = tuple[Path, str]
"""A folder, and a glob pattern for files below it."""


class Head(Struct, frozen=True):
    """Which session a log says it is, from its first records."""

    id: str | None = None
    parent_id: str | None = None
    """Set if the log is a subagent's."""
    is_export: bool = False
    """turnclock made the file from other logs, so a new export may replace it."""
    is_telemetry: bool = False
    """The file holds OpenTelemetry records, which may be about sessions in other files."""
    began_at: int | None = None
    """When the session was opened, if the agent writes its log only from the first prompt on."""
    changed_at: int | None = None
    """For a session in a database, the time of its latest message."""


class Reader(Consumer, Protocol):
    def sessions(self) -> list[Session]:
        """The sessions as far as they were read. Reading may go on afterwards, unaffected."""


def _nothing(*arguments: object) -> tuple[()]:
    return ()


class _Layout(Struct, frozen=True, kw_only=True):
    name: str
    is_stream: bool = False
    """The agent prints it to stdout. Where the saved log is there too, that one is used."""
    made_from: "Callable[[Identity], Iterable[str | None]] | None" = None
    """For a conversion of an agent's own log: the session ids and agents that may be its original.

    The original is used instead, if it lies in or below the conversion's folder.
    """
    relatives: Callable[[Path, Head], Iterable[Search]] = _nothing
    """Where to look for the logs of a log's subagents."""
    side_files: Callable[[Path], Iterable[Path]] = _nothing
    """Other files that reading a log opens if they exist."""
    neighbours: Callable[[Path], Iterable[Path]] = _nothing
    """Other files whose mere existence changes what a log is taken for."""


class JsonLines(_Layout, frozen=True, kw_only=True):
    """A format whose files hold JSON records, usually one on each line."""

    sniff: Callable[[dict[str, Any], Path], Head | None]
    """Claims a file by one record. Raises `NotASession` for one of the agent's side files."""
    reader: Callable[[Path, Head, bool], Reader]
    mark: str | None = None
    """A record `type` that every such log has, and no other agent's."""
    is_document: bool = False
    """The file is one JSON value that is written whole, so it cannot be followed as it grows."""
    carried: tuple[str, ...] | None = None
    """If set, live views read only the end of a long log, after its first line.

    Each is a regular expression for lines that bear on later ones. The last such line is read too.
    """


class Database(_Layout, frozen=True, kw_only=True):
    """A format that keeps many sessions in one SQLite file. Each of them counts as one log."""

    heads: Callable[[Path], list[Head]]
    """Claims a file by listing its sessions. The list is empty for another program's database."""
    read: Callable[[Path, Head, bool], Session]
    export: Callable[[Path, Head], Iterable[bytes]] = _nothing
    """One session as the lines of a file that stands alone, for a recording to keep."""


Format = JsonLines | Database


class Tools(Struct, frozen=True):
    """The names of the agent's tools that mean more than running a program."""

    questions: tuple[str, ...] = ()
    """They ask the user something, with `question` and `options` or a list of those."""
    approvals: tuple[str, ...] = ()
    """They wait for the user without such a question."""
    subagents: tuple[str, ...] = ()
    """They start a subagent or wait for one."""
    polling: tuple[str, ...] = ()
    """They wait for other work, so repeating them is no waste."""
    shells: tuple[str, ...] = ()
    """They run the line of shell in their `command` or `cmd`."""
    reading: tuple[str, ...] = ()
    """They only read, so several calls can share one request."""
    editing: tuple[str, ...] = ()
    """They create or change a file."""
    loading: tuple[str, ...] = ()
    """They add tools to the requests that follow."""
    files: tuple[str, ...] = ()
    """They read or edit a local file or the agent's own state, which takes no time to speak of."""
    fetching: tuple[str, ...] = ()
    """They fetch a web page or search the web, and give up within a minute."""
    timeout: tuple[str, int] = ("", 0)
    """The argument that holds a shell call's timeout, and the ms in one of its units."""
    default_timeout_ms: int | None = None
    """The timeout of a shell call that names none."""


class Home(Struct, frozen=True):
    """A place where the agent saves logs: `logs`, which may be a glob, below the folder `root`."""

    root: str
    """Relative to the user's home folder."""
    logs: str
    root_variable: str = ""
    """An environment variable that moves `root`."""
    logs_variable: str = ""
    """An environment variable that names the folder of the logs itself."""
    is_file: bool = False
    """`logs` names a database. A relative `logs_variable` then names another beside it."""

    def folders(self, home: Path, environment: Mapping[str, str]) -> list[Path]:
        root = Path(os.path.expanduser(environment.get(self.root_variable) or home / self.root))
        if moved := environment.get(self.logs_variable):
            named = Path(os.path.expanduser(moved))
            return [(root / self.logs).parent / named if self.is_file else named]
        return sorted(root.glob(self.logs)) if "*" in self.logs else [root / self.logs]


class Observed(Struct):
    """One thread, as the agent's own telemetry shows it."""

    session: Session
    parent_id: str | None = None
    is_side_call: bool = False
    """It looks like a helper of its parent, such as a request for a title, and not a subagent."""
    is_whole: bool = True
    """Nothing in the telemetry itself shows that a later part of it was lost."""
    has_start: bool = True
    """Nothing shows that its first records were lost."""
    may_go_on: bool = False
    """Its end does not show that the work was over, as after a failure that may be retried."""

    def note_gap(self) -> None:
        """The agent's own numbering or opening event proves that records were lost."""
        self.is_whole = False
        self.session.damage += [] if _GAP in self.session.damage else [_GAP]


class Launch(Struct, frozen=True):
    """Where and how a command is about to be started."""

    arguments: Sequence[str]
    environment: Mapping[str, str]
    home: Path
    folder: Path
    keep_text: bool = False


class Switches(Struct):
    """What makes one process send its telemetry to a URL."""

    variables: dict[str, str | None] = {}
    """None removes a variable."""
    arguments: list[str] = []
    """They go right after the program's name."""
    notes: list[str] = []
    """What the user should know about their own settings."""
    overrules_user: bool = False
    """The user has telemetry settings of their own, which these switches would change."""

    def clash(self, note: str) -> None:
        self.notes.append(note)
        self.overrules_user = True


class Telemetry(Struct, frozen=True):
    """How to switch on an agent's own OpenTelemetry output, and how to read it."""

    switches: Callable[[str, Launch], Switches]
    owns: Callable[["Signal"], bool]
    is_used: Callable[["Signal"], bool]
    """Whether `read` has any use for one of the agent's signals. Others are not stored."""
    read: Callable[[list["Signal"]], list[Observed]]
    """Takes the signals that are used, in order of their start."""
    attributes: frozenset[str]
    """The attributes that are stored. None of them may hold conversation text or an identity."""
    text_attributes: frozenset[str]
    """The further attributes that `record --keep-text` stores."""
    facts: Callable[["Signal"], dict[str, Any]] = lambda signal: {}
    """Works out `turnclock.*` attributes from a signal's text, before that text is dropped."""
    opening: str | None = None
    """The name of the event that a process sends first."""
    has_events: bool = True
    """Its events are needed. Its spans alone are then read as a plain trace."""
    silent_formats: tuple[str, ...] = ()
    """The formats of those releases of the agent whose telemetry is of no use."""


class Running(Struct, frozen=True):
    """What can be learnt of the agent while it runs. Functions take a home and an environment."""

    published: Callable[[Path, Mapping[str, str]], Iterable[Published]] = _nothing
    unlogged_failures: Callable[[Path, Mapping[str, str], str, int], Sequence[int]] = _nothing
    """The times of a session's failed attempts since a given time, if its log leaves them out."""
    session_variables: tuple[str, ...] = ()
    """The environment variables in which it gives its commands the id of their session."""
    server: str = "(?!)"
    """A regular expression for the arguments of its processes that outlive their terminals."""


class OwnSession(Struct, frozen=True):
    """The session for which an agent asks for a status line."""

    format: JsonLines
    logs: list[tuple[Path, Head]]
    """Its main log, and then those of its subagents."""
    published: Published | None
    cost_usd: float | None
    """The agent's own figure."""


class StatusLine(Struct, frozen=True):
    """How the agent is made to show a command's output."""

    settings: Home
    """Its JSON file of settings."""
    key: str
    setting: Callable[[str], dict[str, object]]
    """The value of that key for a command."""
    session_in: Callable[[bytes], OwnSession]
    """Reads what the agent writes to the command's standard input."""


class Agent(Struct, frozen=True):
    name: str
    formats: tuple[Format, ...]
    tools: Tools
    telltale: str = "(?!)"
    """A regular expression for its records without their spaces. It finds them in damaged files."""
    homes: tuple[Home, ...] = ()
    programs: tuple[str, ...] = ()
    """The names of its command. The first is the usual one."""
    common_programs: tuple[str, ...] = ()
    """Names of its command that other programs have too. `record` goes by them, but not `top`."""
    telemetry: Telemetry | None = None
    log_options: tuple[str, ...] = ()
    """Options of its command that name a log, or a folder of logs, outside its homes."""
    settings: Settings = OWN_AGENT
    running: Running = Running()
    skills: Home = Home(".agents", "skills")
    """The user's folder of skills. Most agents share one."""
    status_line: StatusLine | None = None
    aliases: tuple[str, ...] = ()
    """Other names that users may type, and other names under which reports show its formats."""
    log_names: str | None = None
    """A regular expression for names of its logs that do not end in .jsonl."""
    empty_names: str | None = None
    """A regular expression for names of files that it leaves empty after a run that went well."""
    output_folders: tuple[str, ...] = ()
    """Folders in which it saves tool output. They are not searched, as output may quote a log."""
    project_in_path: str | None = None
    """For logs without a working folder: a regular expression that finds the project in a path."""

    def folders(self, home: Path, environment: Mapping[str, str]) -> list[Path]:
        return [folder for place in self.homes for folder in place.folders(home, environment)]

    def is_named_by(self, word: str, *, common: bool = False) -> bool:
        """It matches `codex`, `/usr/bin/codex`, `codex.js` and `@openai/codex@latest`."""
        name = re.sub(r"@[^/]*$|\.(exe|cmd|[cm]?js)$", "", re.split(r"[/\\]", word)[-1])
        names = self.programs + (self.common_programs if common else ())
        return name in names and not any(map(str.isspace, word.rpartition("/")[2]))
