"""What the environment says about the CI job, if this is one."""

import os


def in_ci() -> bool:
    """Azure Pipelines sets TF_BUILD, and the other services set CI."""
    values = (os.environ.get(name, "").lower() for name in ("CI", "TF_BUILD"))
    return any(value not in ("", "0", "false") for value in values)
