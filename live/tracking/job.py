"""What a job of GitHub Actions or GitLab CI was started for."""

import os
from pathlib import Path

import msgspec
from msgspec import Struct

from turnclock.analyzer.model.errors import TurnclockError

# Other events, such as pull_request_target and workflow_run, also name the default branch, but
# they may run the code of a pull request.
_OWN_CODE_EVENTS = ("push", "schedule", "workflow_dispatch")


class _Repository(Struct):
    default_branch: str | None = None


class _PullRequest(Struct):
    number: int


class _Event(Struct):
    repository: _Repository | None = None
    pull_request: _PullRequest | None = None


class Job(Struct):
    is_on_default_branch: bool = False
    pull_request: int | None = None
    """The number of the pull request on GitHub that it tests."""

    @classmethod
    def current(cls) -> "Job":
        variable = os.environ.get
        if not (path := variable("GITHUB_EVENT_PATH")):
            branch = variable("CI_COMMIT_BRANCH")  # GitLab does not set it for a merge request.
            return cls(bool(branch) and branch == variable("CI_DEFAULT_BRANCH"))
        try:
            event = msgspec.json.decode(Path(path).read_bytes(), type=_Event)
        except msgspec.DecodeError as error:
            raise TurnclockError(f"{path}: is not the event of a GitHub job: {error}") from error
        name, default = (
            variable("GITHUB_EVENT_NAME"),
            event.repository and event.repository.default_branch,
        )
        # A schedule always runs on the default branch, and its event may not name that.
        is_default = name == "schedule" or variable("GITHUB_REF") == f"refs/heads/{default}"
        number = event.pull_request.number if event.pull_request else None
        return cls(is_default and name in _OWN_CODE_EVENTS, number)
