"""Run as a script: calls one of the user's check functions, and writes down its verdict."""

import ast
import inspect
import json
import runpy
import sys
import sysconfig
import textwrap
import traceback
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace


def verdict(file: str, function: str, run: SimpleNamespace) -> dict[str, str | None]:
    sys.path.insert(0, str(Path(file).parent))
    try:
        check = runpy.run_path(file)[function]
        returned = check(run)
    except AssertionError as error:
        return {"failure": "an assertion failed", "detail": str(error)}
    except Exception as error:
        return {
            "failure": f"crashed with {type(error).__name__}",
            "detail": traceback.format_exc(-2),
        }
    if returned is True or (returned is None and not _returns_a_value(check)):
        return {"failure": None}
    if returned is False or returned is None:
        return {"failure": f"it returned {returned}"}
    failure = f"it returned a {type(returned).__name__}, not True"
    return {"failure": failure, "detail": str(returned)}


def _returns_a_value(check: Callable[..., object]) -> bool:
    """Whether the function has a `return` with a value, which makes a None from it a failure.

    A check that only asserts returns None when it holds, and `return re.search(...)` returns None
    when it does not. Suites use both, and only the function's source tells them apart.
    """
    try:
        definition = ast.parse(textwrap.dedent(inspect.getsource(check))).body[0]
    except (OSError, TypeError, SyntaxError):
        return True
    inner = [n for n in ast.walk(definition) if isinstance(n, ast.FunctionDef)][1:]
    own = set(ast.walk(definition)).difference(*map(ast.walk, inner))
    returns = any(isinstance(node, ast.Return) and node.value for node in own)
    return returns or not isinstance(definition, ast.FunctionDef)


def _own_modules() -> list[str]:
    """The user's files that the check imported.

    A result is out of date once one of them changes.
    """
    installed = (sysconfig.get_path("stdlib"), __file__)
    paths = (getattr(module, "__file__", None) for module in list(sys.modules.values()))
    own = (path for path in paths if isinstance(path, str) and not path.startswith(installed))
    return sorted(str(Path(path).resolve()) for path in own if "site-packages" not in path)


def main(file: str, function: str, exchange: str) -> None:
    run = SimpleNamespace(**json.loads(Path(exchange).read_bytes()))
    run.workspace = Path(run.workspace)
    outcome = verdict(file, function, run)
    text = json.dumps({**outcome, "modules": _own_modules()}, ensure_ascii=False)
    Path(exchange).write_bytes(text.encode("utf-8", "replace"))


if __name__ == "__main__":
    main(*sys.argv[1:])
