"""`turnclock promptfoo`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from turnclock.analyzer.model.errors import TurnclockError
from turnclock.cli.streams import emit, say


def command(
    prompt: Annotated[str, typer.Argument(metavar="PROMPT")],
    provider: Annotated[str, typer.Argument(metavar="OPTIONS_JSON")] = "{}",
    context: Annotated[str, typer.Argument(metavar="CONTEXT_JSON")] = "{}",
    model: Annotated[str | None, typer.Option(metavar="NAME")] = None,
    base_url: Annotated[str | None, typer.Option(metavar="URL")] = None,
    script: Annotated[Path | None, typer.Option(metavar="FILE")] = None,
) -> None:
    """Serve as promptfoo's exec: provider.

    Write it as "exec: turnclock promptfoo --". It prints the result as JSON, and
    exits 0 even if the run failed, so that assertions can look at it.
    """
    from turnclock.analyzer.output.render.data import lines

    options, test = _object(provider, "OPTIONS_JSON"), _object(context, "CONTEXT_JSON")
    flags = {"model": model, "baseUrl": base_url, "script": script and str(script.resolve())}
    config = options.get("config") or {}
    options["config"] = {**config, **{key: value for key, value in flags.items() if value}}

    from turnclock.live.evals.promptfoo import run_for_promptfoo, within_limit

    replayed = run_for_promptfoo(prompt, options, test)
    emit(lines([within_limit(replayed.result)]))
    if replayed.is_lost:
        say(f"turnclock: {replayed.result['error']}")
        raise typer.Exit(3)


def _object(text: str, name: str) -> dict[str, Any]:
    from turnclock.analyzer.sources.untyped import loose_json

    value = loose_json(text)
    if not isinstance(value, dict) or not isinstance(value.get("config") or {}, dict):
        raise TurnclockError(f"{name} is not a JSON object; promptfoo passes it")
    return value
