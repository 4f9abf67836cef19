"""A run described by promptfoo's three provider arguments."""

import tempfile
from pathlib import Path
from typing import Annotated, Any

import orjson
from pydantic import BeforeValidator, ConfigDict, Field, PositiveFloat

from turnclock.analyzer.model.errors import TurnclockError
from turnclock.analyzer.output.private import make_private_folder
from turnclock.analyzer.settings.config import load_config
from turnclock.analyzer.settings.userfiles import Written, validated
from turnclock.analyzer.sources.untyped import loose_json, text_field
from turnclock.live.agent.settings import TIMEOUT_MS
from turnclock.live.agent.tools.ask import Label
from turnclock.live.evals.plan import settings_of
from turnclock.live.evals.suite import Arm
from turnclock.live.runs.result import Replayed
from turnclock.live.runs.shapes import Result
from turnclock.live.runs.single import SingleRun
from turnclock.live.servers.scripted.loading import saved_calls
from turnclock.live.system.secrets import Scrubber

_PROMPTFOOS_OWN = ("basePath", "pythonExecutable", "workers", "timeout")
_WINDING_UP_MS = 15_000
_MOST_OUTPUT_BYTES = 1_000_000  # The exec: provider fails on over 1 MiB.
_SHORTENED_CHARS = (20_000, 2_000, 200)


def within_limit(result: Result) -> dict[str, Any]:
    """Cuts long texts, and at last the long lists, until the result fits. Its log stays whole."""
    fitted: dict[str, Any] = dict(result)
    for most in _SHORTENED_CHARS:
        if len(orjson.dumps(fitted)) > _MOST_OUTPUT_BYTES:
            fitted = _shortened(fitted, most) | {"shortened": True}
    while len(orjson.dumps(fitted)) > _MOST_OUTPUT_BYTES:
        fitted[max(fitted, key=lambda key: len(orjson.dumps(fitted[key])))] = None
    return fitted


def _shortened(value: Any, most: int) -> Any:
    if isinstance(value, dict):
        return {key: _shortened(item, most) for key, item in value.items()}
    if isinstance(value, list):
        return [_shortened(item, most) for item in value]
    return value[:most] if isinstance(value, str) else value


def _as_list(value: Any) -> Any:
    """promptfoo makes a test of each item in a list of strings, so lists come as JSON text."""
    parsed = loose_json(value) if isinstance(value, str) and value.startswith("[") else value
    return parsed if isinstance(parsed, list) else [value]


def _as_prompts(value: Any) -> Any:
    """WordPress Studio's cases write each as `{prompt: ...}`, so that the list stays whole."""
    return [text_field(item, "prompt") or item for item in _as_list(value)]


class _Vars(Written):
    model_config = ConfigDict(extra="ignore")

    model: str | None = None
    timeout_ms: PositiveFloat = TIMEOUT_MS
    answers: Annotated[list[Label], BeforeValidator(_as_list)] | None = None
    follow_ups: Annotated[list[str], BeforeValidator(_as_prompts)] = Field(default_factory=list)


def run_for_promptfoo(
    prompt: str, options: dict[str, Any], context: dict[str, Any], patience_ms: float | None = None
) -> Replayed:
    """The provider's `config` takes the keys of an arm. A test's `vars` overrule it.

    `patience_ms` is how long promptfoo waits by default. The run ends before that, with a result.
    """
    config = options.get("config") or {}
    folder = Path(config.get("basePath") or ".").resolve()
    filled = {name: value for name, value in (context.get("vars") or {}).items() if value != ""}
    given = validated(_Vars, filled, "vars")  # A blank cell of a CSV file sets nothing.
    keys = {key: value for key, value in config.items() if key not in (*_PROMPTFOOS_OWN, "yes")}
    arm = validated(Arm, keys | ({"model": given.model} if given.model else {}), "config")
    if arm.command:
        raise TurnclockError("config: command is for suites; promptfoo can run it with exec:")
    agent, timeout_ms = settings_of(arm, folder), given.timeout_ms
    if saved_calls(agent.script) and config.get("yes") is not True:
        raise TurnclockError(
            "config: the saved session's calls would run as you; add yes: true to allow that"
        )
    if patience_ms:
        patience = config["timeout"] if isinstance(config.get("timeout"), int) else patience_ms
        timeout_ms = min(timeout_ms, max(patience / 2, patience - _WINDING_UP_MS))
    run = SingleRun(agent, [prompt, *given.follow_ups], given.answers, timeout_ms)
    stored = run.log
    with tempfile.TemporaryDirectory() as scratch:
        # Assertions must see what was really said, so only the stored copy of the log is masked.
        run.log, run.log_label, run.masks = Path(scratch, stored.name), str(stored), False
        run.environment = arm.env
        replayed = run.run(load_config(None).prices)
        make_private_folder(stored.parent)
        Scrubber(arm.env).copy_logs({run.log: stored})
    if run.interrupted:
        raise KeyboardInterrupt
    return replayed
