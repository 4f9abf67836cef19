"""The git branch that holds saved reports.

It is read and written through git's objects alone, so the checkout's files, index and branches stay
as they are. Each report is a new file, so two jobs never have a conflict to merge.
"""

import os
import random
import re
import subprocess
import tempfile
import time
from pathlib import Path
from secrets import token_hex

from turnclock.analyzer.model.clock import iso_time, now_ms
from turnclock.analyzer.model.errors import TurnclockError
from turnclock.analyzer.model.report import Commit
from turnclock.analyzer.pipeline.saved import SavedFile, open_saved
from turnclock.analyzer.sources.walk import FoundFile

_MARK = ".turnclock-data"
_MARK_TEXT = b"`turnclock track` keeps this branch. Each folder has the reports of one series.\n"
_AUTHOR = {"NAME": "turnclock", "EMAIL": "turnclock@turnclock.invalid"}
_MOST_PUSHES = 10
_TIMEOUT_SECONDS = 300
_LATEST_REPORTS = 50
_COMMIT_CHARS = 12


class DataBranch:
    def __init__(self, remote: str, name: str, series: str) -> None:
        if not re.fullmatch(r"\w[\w./-]*", name, re.ASCII):
            raise TurnclockError(f"--data-branch {name!r}: is not the name of a branch")
        self.remote, self.name, self.series = remote, name, series
        self._ref = f"refs/heads/{name}"
        self._tip = self._fetch()

    def latest_reports(self) -> dict[str, SavedFile]:
        """By the names of their files, oldest first."""
        names = sorted(n for n in self._files(self._tip, f"{self.series}/") if n.endswith(".json"))
        reports = {}
        with tempfile.TemporaryDirectory() as folder:
            for number, name in enumerate(names[-_LATEST_REPORTS:], 1):
                copy = Path(folder, "report.json")
                copy.write_bytes(_git("cat-file", "blob", f"{self._tip}:{name}"))
                reports[name] = open_saved(FoundFile(copy, name), number)
        return reports

    def add(self, commit: Commit, report: bytes) -> None:
        """If another job pushes first, the file is added again on top of that job's commit."""
        time_part = re.sub(r"[-:]", "", self._last_current(commit))
        name = f"{self.series}/{time_part}_{commit['commit'][:_COMMIT_CHARS]}_{token_hex(3)}.json"
        message = f"Add the {self.series} runs of {commit['commit']}"
        for pushes in range(1, _MOST_PUSHES + 1):
            new = self._commit({_MARK: _MARK_TEXT, name: report}, message)
            try:
                _git("push", "--quiet", "--no-verify", "--", self.remote, f"{new}:{self._ref}")
            except TurnclockError as refusal:
                time.sleep(random.uniform(0, 0.2 * pushes))
                earlier, self._tip = self._tip, self._fetch()
                if self._tip == earlier:
                    advice = "the job must be allowed to push, on GitHub by `contents: write`"
                    raise TurnclockError(f"{refusal}; {advice}") from None
            else:
                self._tip = new
                return
        raise TurnclockError(f"{self.name}: other jobs pushed first {_MOST_PUSHES} times in a row")

    def _last_current(self, commit: Commit) -> str:
        """The last time at which the commit is known to have been the default branch's newest.

        Reports are ordered by it. A late or repeated job on an old commit is then not the latest,
        and one on a commit to which the branch was rolled back is.
        """
        is_overtaken = self._remote_commit("HEAD") not in (None, commit["commit"])
        return (is_overtaken and commit["committedAt"]) or iso_time(now_ms())

    def _remote_commit(self, ref: str) -> str | None:
        listed = _git("ls-remote", "--", self.remote, ref).decode(errors="replace").splitlines()
        return next((line.split()[0] for line in listed if line.split()[1] == ref), None)

    def _fetch(self) -> str | None:
        """None only if the remote has answered that it has no such branch."""
        if tip := self._remote_commit(self._ref):
            quiet = ("--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head")
            _git("fetch", *quiet, "--", self.remote, self._ref)
            if not self._files(tip, _MARK):
                raise TurnclockError(
                    f"the branch {self.name} was not made by turnclock; name a new one with "
                    "--data-branch"
                )
        return tip

    def _files(self, tip: str | None, place: str) -> list[str]:
        listed = _git("ls-tree", "--full-tree", "--name-only", "-z", tip, place) if tip else b""
        return os.fsdecode(listed).split("\0")[:-1]

    def _commit(self, files: dict[str, bytes], message: str) -> str:
        with tempfile.TemporaryDirectory() as folder:
            own = {"GIT_INDEX_FILE": f"{folder}/index"}
            own |= {f"GIT_{r}_{k}": v for r in ("AUTHOR", "COMMITTER") for k, v in _AUTHOR.items()}
            _git("read-tree", self._tip or "--empty", variables=own)
            for name, content in files.items():
                blob = _object("hash-object", "-w", "--stdin", given=content)
                _git("update-index", "--add", "--cacheinfo", f"100644,{blob},{name}", variables=own)
            tree, parent = (
                _object("write-tree", variables=own),
                ("-p", self._tip) if self._tip else (),
            )
            return _object("commit-tree", *parent, "-m", message, tree, variables=own)


def _object(*arguments: str, given: bytes = b"", variables: dict[str, str] | None = None) -> str:
    return _git(*arguments, given=given, variables=variables).decode().strip()


def _git(*arguments: str, given: bytes = b"", variables: dict[str, str] | None = None) -> bytes:
    environment = {**os.environ, "GIT_TERMINAL_PROMPT": "0", **(variables or {})}
    try:
        done = subprocess.run(
            ["git", *arguments],
            input=given,
            env=environment,
            capture_output=True,
            timeout=_TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise TurnclockError(f"git {arguments[0]} took over {_TIMEOUT_SECONDS} s") from None
    if done.returncode:
        cause = " ".join(done.stderr.decode(errors="replace").split())
        raise TurnclockError(f"git {arguments[0]} failed: {cause}")
    return done.stdout
