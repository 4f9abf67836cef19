"""The repository that a git worktree belongs to, so that all its worktrees are one project."""

import re
from contextlib import suppress
from pathlib import Path

# Worktrees are short-lived, so most are gone by the time of a report. These are the places where
# agents and worktree tools put them: app/.claude/worktrees/a, app/.worktrees/a, app.worktrees/a.
_NAMED_AS_ONE = re.compile(
    r"(.+?)(?:[/\\]\.(?:claude|gemini|qwen)[/\\]|[/\\]\.|__|\.)worktrees[/\\].+", re.DOTALL
)
# A folder of worktrees that lies in a home or a hidden folder holds those of many repositories.
_NO_REPOSITORY = re.compile(r"(?:/root|.*[/\\](?:(?:home|Users)[/\\]|\.)[^/\\]+)", re.DOTALL)
_LINK = re.compile(r"gitdir: (.+?)(?:[/\\]\.(?:git|bare))?[/\\]worktrees[/\\][^/\\]+")
_LONGEST_LINK_BYTES = 4096


def repository_of(folder: str) -> str:
    """The folder itself, unless it is a worktree or lies in one."""
    # A log may name any path, and opening one that begins with two slashes asks another machine.
    if Path(folder).is_absolute() and not folder.startswith(("//", "\\\\")):
        with suppress(OSError, ValueError):
            if linked := _linked(Path(folder)):
                return linked
    named = _NAMED_AS_ONE.fullmatch(folder[:_LONGEST_LINK_BYTES])
    return named[1] if named and not _NO_REPOSITORY.fullmatch(named[1]) else folder


def _linked(folder: Path) -> str | None:
    """In a worktree, `.git` is a file that names a folder inside the repository's own `.git`."""
    marks = (above / ".git" for above in (folder, *folder.parents))
    mark = next(filter(Path.exists, marks), None) if folder.is_dir() else None
    if mark is None or not mark.is_file() or mark.stat().st_size > _LONGEST_LINK_BYTES:
        return None
    link = _LINK.fullmatch(mark.read_text("utf-8").strip())
    return link and str((mark.parent / link[1]).resolve())
