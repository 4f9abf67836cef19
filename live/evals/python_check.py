"""Run as a script: calls one of the user's check functions, and writes down its verdict."""

import json
import runpy
import sys
import traceback
from pathlib import Path
from types import SimpleNamespace


def verdict(file: str, function: str, run: SimpleNamespace) -> dict[str, str | None]:
    sys.path.insert(0, str(Path(file).parent))
    try:
        returned = runpy.run_path(file)[function](run)
    except AssertionError as error:
        return {"failure": "an assertion failed", "detail": str(error)}
    except Exception as error:
        return {
            "failure": f"crashed with {type(error).__name__}",
            "detail": traceback.format_exc(-2),
        }
    if returned is True or returned is None:
        return {"failure": None}
    what = "False" if returned is False else f"a {type(returned).__name__}, not True"
    return {"failure": f"it returned {what}", "detail": "" if returned is False else str(returned)}


def main(file: str, function: str, exchange: str) -> None:
    run = SimpleNamespace(**json.loads(Path(exchange).read_bytes()))
    run.workspace = Path(run.workspace)
    text = json.dumps(verdict(file, function, run), ensure_ascii=False)
    Path(exchange).write_bytes(text.encode("utf-8", "replace"))


if __name__ == "__main__":
    main(*sys.argv[1:])
