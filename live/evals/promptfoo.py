"""A run described by promptfoo's three provider arguments."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, ConfigDict, Field, PositiveFloat

from turnclock.analyzer.model.errors import TurnclockError
from turnclock.analyzer.settings.config import load_config
from turnclock.analyzer.settings.userfiles import Written, validated
from turnclock.analyzer.sources.untyped import loose_json
from turnclock.live.agent.settings import TIMEOUT_MS
from turnclock.live.agent.tools.ask import Label
from turnclock.live.evals.plan import settings_of
from turnclock.live.evals.suite import Arm
from turnclock.live.runs.result import Replayed
from turnclock.live.runs.single import SingleRun

_PROMPTFOOS_OWN = ("basePath", "pythonExecutable", "workers", "timeout")


def _as_list(value: Any) -> Any:
    """promptfoo makes a test of each item in a list of strings, so lists come as JSON text."""
    parsed = loose_json(value) if isinstance(value, str) and value.startswith("[") else value
    return parsed if isinstance(parsed, list) else [value]


class _Vars(Written):
    model_config = ConfigDict(extra="ignore")

    model: str | None = None
    timeout_ms: PositiveFloat = TIMEOUT_MS
    answers: Annotated[list[Label], BeforeValidator(_as_list)] | None = None
    follow_ups: Annotated[list[str], BeforeValidator(_as_list)] = Field(default_factory=list)


def run_for_promptfoo(prompt: str, options: dict[str, Any], context: dict[str, Any]) -> Replayed:
    """The provider's `config` takes the keys of an arm. A test's `vars` overrule it."""
    config = options.get("config") or {}
    folder = Path(config.get("basePath") or ".").resolve()
    filled = {name: value for name, value in (context.get("vars") or {}).items() if value != ""}
    given = validated(_Vars, filled, "vars")  # A blank cell of a CSV file sets nothing.
    keys = {key: value for key, value in config.items() if key not in _PROMPTFOOS_OWN}
    arm = validated(Arm, keys | ({"model": given.model} if given.model else {}), "config")
    if arm.command:
        raise TurnclockError("config: command is for suites; promptfoo can run it with exec:")
    run = SingleRun(
        settings_of(arm, folder), [prompt, *given.follow_ups], given.answers, given.timeout_ms
    )
    run.environment = arm.env
    replayed = run.run(load_config(None).prices)
    if run.interrupted:
        raise KeyboardInterrupt
    return replayed
