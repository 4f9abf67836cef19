"""Checks as they are written in a suite."""

import re
from collections.abc import Callable
from pathlib import PurePath
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeInt,
    PlainValidator,
    model_validator,
)

from turnclock.analyzer.model.errors import TurnclockError
from turnclock.analyzer.settings.userfiles import Written
from turnclock.analyzer.verdicts.budgets import Budget
from turnclock.analyzer.verdicts.coverage import Allowed
from turnclock.live.evals.values import Command


def _regex(text: str) -> str:
    try:
        re.compile(re.sub(r"\$\{\w+\}", "x", text))
    except re.error as error:
        raise ValueError(f"not a regular expression: {error}") from None
    return text


def _inside(pattern: str) -> str:
    parts = PurePath(pattern).parts
    if PurePath(pattern).is_absolute() or ".." in parts:
        raise ValueError("must be a path inside the workspace, without ..")
    if "\\" in pattern:
        raise ValueError(
            "separate folders with /, also on Windows; a backslash would match nothing"
        )
    if any("**" in part and part != "**" for part in parts):
        raise ValueError("** must be a whole part of the path, as in docs/**/*.md")
    if re.search(r"(?<!\$)\{[^}]*,.*\}", pattern):
        raise ValueError("a glob has no {a,b}; write a check for each")
    return pattern


def _command(value: Any) -> Command:
    if isinstance(value, str) and value.strip():
        return value
    if value and isinstance(value, list) and all(map(_is_word, value)):
        return [str(word) for word in value]
    raise ValueError(
        "expected a shell command, or a list of arguments; put {prompt} or true in quotes"
    )


def _is_word(value: Any) -> bool:
    return isinstance(value, str | int | float) and not isinstance(value, bool)


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _keyed(key: str) -> BeforeValidator:
    """Lets `file: index.html` stand for `file: {path: index.html}`."""
    return BeforeValidator(lambda value: value if isinstance(value, dict) else {key: value})


Text = Annotated[str, Field(min_length=1)]
Regex = Annotated[Text, AfterValidator(_regex)]
Pattern = Annotated[Text, AfterValidator(_inside)]
CommandSpec = Annotated[Command, PlainValidator(_command, json_schema_input_type=Command)]


class Content(Written):
    contains: Annotated[list[Text], BeforeValidator(_listed)] = Field(default_factory=list)
    """Texts that must all occur."""
    matches: Regex | None = None
    """A regular expression that must match somewhere."""

    @model_validator(mode="after")
    def _has_no_blank_key(self) -> Self:
        """YAML reads `matches: #title` as a comment, which would leave a weaker check."""
        for key in self.model_fields_set:
            if getattr(self, key) in (None, []):
                raise ValueError(f"{key} has no value; put text that starts with # in quotes")
        return self

    @property
    def reads_text(self) -> bool:
        return bool(self.contains or self.matches)


class FileSpec(Content):
    path: Pattern
    """A path or glob inside the workspace."""
    exists: bool = True
    """Set to false to require that nothing matches."""
    count: NonNegativeInt | None = None
    """The exact number of paths that must match."""
    any: bool = False
    """Lets one file with the right content suffice."""

    @model_validator(mode="after")
    def _can_hold(self) -> Self:
        if (not self.exists and self.count) or (self.expects_none and self.reads_text):
            raise ValueError("a file that must not exist can have no count or content")
        return self

    @property
    def expects_none(self) -> bool:
        return not self.exists or self.count == 0


class ReplySpec(Content):
    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not self.reads_text:
            raise ValueError("give contains or matches")
        return self


class HttpSpec(Content):
    path: Annotated[str, Field(pattern=r"^/")] = "/"
    """The path to fetch from the case's server."""
    status: int = 200
    """The HTTP status that it must have."""


class AskedSpec(Written):
    expected: bool = True
    """Set to false to require that the agent did not ask."""
    matches: Regex | None = None
    """A regular expression for the question. The replies are searched too."""


class CalledSpec(Written):
    tool: Text
    """The tool's name, in any letter case."""
    input: str = ""
    """Text that one of the call's arguments must contain."""
    count: NonNegativeInt | None = None
    """The exact number of such calls, which is 0 for never. By default one or more must be made."""


def budgets_of(table: dict[str, Any]) -> tuple[list[Budget], Allowed]:
    budgets = [Budget.of(name, limit) for name, limit in table.items() if name != "allow"]
    if not budgets:
        raise TurnclockError("give at least one limit, such as tokens: 100k")
    return budgets, Allowed.typed(map(str, _listed(table.get("allow", []))))


def accepted_by(parse: Callable[[Any], object]) -> AfterValidator:
    """Keeps the value as it was written, but reports what `parse` finds wrong with it."""

    def validate(value: Any) -> Any:
        try:
            parse(value)
        except TurnclockError as error:
            raise ValueError(str(error)) from None
        return value

    return AfterValidator(validate)


class Check(Written):
    """Exactly one kind, and perhaps a name to show."""

    name: str | None = None
    """The name to show for the check."""
    file: Annotated[FileSpec, _keyed("path")] | None = None
    """Files that must exist, or must not, and what they must hold."""
    command: CommandSpec | None = None
    """A command that must exit with 0."""
    http: Annotated[HttpSpec, _keyed("path")] | None = None
    """A page that the case's server must serve."""
    reply: Annotated[ReplySpec, _keyed("contains")] | None = None
    """What the reply that closed a turn must say."""
    asked: Annotated[AskedSpec, _keyed("expected")] | None = None
    """Whether the agent must have asked the user a question."""
    called: Annotated[CalledSpec, _keyed("tool")] | None = None
    """A tool that must have been called, so many times, or never."""
    unchanged: Annotated[list[Pattern], BeforeValidator(_listed), Field(min_length=1)] | None = None
    """Paths or globs that must be as they were before the run."""
    budget: Annotated[dict[str, Any], accepted_by(budgets_of)] | None = None
    """Limits by the names that `check --max` takes, and an optional `allow` list."""
    python: Annotated[str, Field(pattern=r"^.+\.py:\w+$")] | None = None
    """A function to call with the run, as FILE.py:NAME."""

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if len(self._kinds()) != 1:
            raise ValueError(f"each list item needs exactly one of {', '.join(KINDS)}")
        return self

    def _kinds(self) -> list[str]:
        return [kind for kind in KINDS if getattr(self, kind) is not None]

    @property
    def kind(self) -> str:
        return self._kinds()[0]

    @property
    def spec(self) -> Any:
        return getattr(self, self.kind)

    @property
    def title(self) -> str:
        subject = getattr(self.spec, "path", getattr(self.spec, "tool", self.spec))
        subject = " ".join(subject) if isinstance(subject, list) else subject
        return self.name or (
            f"{self.kind} {subject[:60]}" if isinstance(subject, str) else self.kind
        )


KINDS = tuple(kind for kind in Check.model_fields if kind != "name")
NEED_ONLY_THE_LOG = ("reply", "asked", "called", "budget")
