"""An eval's output folder: `<arm>/<case>/<n>/session.jsonl` and `result.json`."""

import fcntl
import shutil
from itertools import accumulate
from pathlib import Path

import msgspec
import orjson

from turnclock.analyzer.model.errors import TurnclockError, os_cause
from turnclock.analyzer.output.atomic import write_atomically
from turnclock.analyzer.output.private import is_unused, make_private_folder
from turnclock.analyzer.output.render.data import indented
from turnclock.analyzer.pipeline.eval_runs import EVAL_LOG, EVAL_PLAN, EVAL_RESULT, plan_of
from turnclock.analyzer.pipeline.saved import bring_up_to_date
from turnclock.live.evals.plan import Run
from turnclock.live.evals.snapshot import digest_of
from turnclock.live.runs.shapes import Result


class Store:
    def __init__(self, folder: Path, resume: bool) -> None:
        self.folder = folder
        try:
            if not is_unused(folder):
                if not (folder / EVAL_PLAN).exists():
                    raise TurnclockError(
                        f"{folder}: is not empty and holds no eval; name another --out"
                    )
                if not resume:
                    raise TurnclockError(
                        f"{folder}: is already used; add --resume, or name another --out"
                    )
            make_private_folder(folder)
            (folder / EVAL_PLAN).touch(0o600)
            self._lock = (folder / EVAL_PLAN).open("ab")
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise TurnclockError(f"{folder}: another eval is writing to it") from error
        except OSError as error:
            raise TurnclockError(
                f"{folder}: cannot be the output folder: {os_cause(error)}"
            ) from error

    def close(self) -> None:
        self._lock.close()

    def note_plan(self, runs: list[Run]) -> None:
        """With the plan on disk, a later gate can tell that the eval was stopped early."""
        plan = plan_of(self.folder)
        for arm, case, repeat in (run.key for run in runs):
            plan.setdefault(arm, {})[case] = repeat
        self._lock.truncate(0)
        self._lock.write(orjson.dumps(plan))
        self._lock.flush()

    def saved(self, run: Run) -> Result | None:
        try:
            result: Result = orjson.loads((self._place(run) / EVAL_RESULT).read_bytes())
            msgspec.convert(result, Result)
        except (OSError, ValueError, msgspec.ValidationError):
            return None
        bring_up_to_date(result)
        return result if self.log_of(run).exists() else None

    def log_of(self, run: Run) -> Path:
        return self._place(run) / EVAL_LOG

    def finished(self, run: Run) -> Result | None:
        """A result that still stands: whole, not lost, and made from the same inputs."""
        if (result := self.saved(run)) is None:
            return None
        is_current = result.get("inputsDigest") == run.cell.digest and not result.get("lost")
        modules = result.get("checkModules", {}).items()
        is_current &= all(digest_of(run.cell.folder / path) == digest for path, digest in modules)
        return result if is_current else None

    def begin(self, run: Run) -> Path:
        """Returns where the log goes."""
        self.discard(run)
        for folder in accumulate(map(str, run.key), Path.joinpath, initial=self.folder):
            folder.mkdir(0o700, exist_ok=True)
        return self.log_of(run)

    def save(self, run: Run, result: Result) -> None:
        path = self._place(run) / EVAL_RESULT
        write_atomically({path: indented(result)}, private=[path])

    def discard(self, run: Run) -> None:
        shutil.rmtree(self._place(run), ignore_errors=True)

    def others(self, runs: list[Run]) -> int:
        """How many results in the folder are not part of this eval."""
        return len(
            {path.parent for path in self.folder.glob(f"*/*/*/{EVAL_LOG}")}
            - set(map(self._place, runs))
        )

    def _place(self, run: Run) -> Path:
        return self.folder / run.name
