"""Asking git about a folder."""

import os
import re
from contextlib import suppress
from pathlib import Path

from turnclock.analyzer.model.clock import iso_time
from turnclock.analyzer.model.report import Commit
from turnclock.analyzer.sources.walk import label_of

# These are the variables of GitHub Actions and of GitLab, which both check out a bare commit.
_COMMIT_VARIABLES = ("GITHUB_SHA", "CI_COMMIT_SHA")
_BRANCH_VARIABLES = ("GITHUB_HEAD_REF", "GITHUB_REF_NAME", "CI_COMMIT_REF_NAME")


def current_commit() -> Commit | None:
    """The commit in the working folder, or else the one that a CI job names."""
    here = Path()
    shown = git_lines(here, "log", "-1", "--no-show-signature", "--format=%H%n%ct", "HEAD", "--")
    commit = shown[0] if shown else _first_set(_COMMIT_VARIABLES)
    if not (commit and re.fullmatch(r"[0-9a-f]{7,64}", commit)):
        return None
    attached = git_lines(here, "symbolic-ref", "--short", "HEAD")
    branch = attached[0] if attached else _first_set(_BRANCH_VARIABLES)
    made = iso_time(1000 * int(shown[1])) if shown else None
    return {"commit": commit, "branch": branch and label_of(branch), "committedAt": made}


def _first_set(names: tuple[str, ...]) -> str | None:
    return next(filter(None, map(os.environ.get, names)), None)


def git_lines(folder: Path, *arguments: str) -> list[str]:
    """The lines that git prints, or none if it fails or is not installed."""
    import subprocess

    with suppress(OSError, subprocess.CalledProcessError):
        quiet = subprocess.DEVNULL
        printed = subprocess.check_output(
            ["git", "-c", "core.fsmonitor=", *arguments], cwd=folder, stdin=quiet, stderr=quiet
        )
        return os.fsdecode(printed).splitlines()
    return []
