"""Settings from `turnclock.toml`, or from `[tool.turnclock]` in `pyproject.toml`."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct, field

from turnclock.analyzer.model.errors import TurnclockError
from turnclock.analyzer.pipeline.price_list import Prices
from turnclock.analyzer.sources.files import invisible_fault, read_text
from turnclock.analyzer.verdicts.coverage import Allowed

if TYPE_CHECKING:
    from turnclock.analyzer.verdicts.budgets import Budget


class Config(Struct, frozen=True):
    budgets: list["Budget"] = []
    allow: Allowed = field(default_factory=Allowed)
    prices: Prices = field(default_factory=Prices)

    def gate(
        self, limits: Iterable[str] | None, allow: Iterable[str] | None
    ) -> tuple[list["Budget"], Allowed]:
        """The budgets and the accepted doubts, with those of the command line on top."""
        from turnclock.analyzer.metrics.catalog import METRICS
        from turnclock.analyzer.verdicts.budgets import Budget

        typed = [Budget.typed(text) for text in limits or ()]
        overruled = {budget.name for budget in typed}
        budgets = [budget for budget in self.budgets if budget.name not in overruled] + typed
        if not budgets:
            raise TurnclockError(
                "no budget: add one such as --max peak-context=150k, or a [max] table to "
                f"turnclock.toml. The names are {', '.join(METRICS)}"
            )
        return budgets, self.allow | Allowed.typed(allow or ())


def load_config(given: Path | None) -> Config:
    """The file given, else the nearest one from the working folder up to the repository's root."""
    if given:
        return _read(given) or Config()
    for folder in (Path.cwd(), *Path.cwd().parents):
        paths = (folder / "turnclock.toml", folder / "pyproject.toml")
        found = [config for path in paths if path.is_file() and (config := _read(path))]
        if len(found) > 1:
            raise TurnclockError(f"{paths[0]} and {paths[1].name} both have settings; keep one")
        if found:
            return found[0]
        if (folder / ".git").exists():
            break
    return Config()


def _read(path: Path) -> Config | None:
    shared = path.name == "pyproject.toml"
    if shared and path.is_file() and b"turnclock" not in path.read_bytes():
        return None
    import tomllib

    text = read_text(path)
    try:
        table = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        hint = (
            invisible_fault(text)
            or '; limits and per-tool names need quotes, as in "tool-time:bash" = "15s"'
        )
        raise TurnclockError(f"{path}: {error}{hint}") from error
    tools = table.get("tool")
    if isinstance(tools, dict) and "turnclock" in tools:
        table = tools["turnclock"]
    elif shared:
        return None
    from turnclock.analyzer.settings.config_file import parse_settings

    return Config(*parse_settings(table, path))
