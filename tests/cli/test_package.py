import re
import tomllib
from pathlib import Path
from typing import get_args

import pytest

from tests.builders import ROOT, spawn
from turnclock.cli.schema import Kind


@pytest.mark.parametrize("kind", get_args(Kind))
def test_every_field_of_a_schema_has_a_description(cli, kind):
    schema = cli("schema", kind).json
    fields = [
        f
        for part in (schema, *schema["$defs"].values())
        for f in part.get("properties", {}).values()
    ]
    assert len(fields) > 15 and all(field["description"].endswith(".") for field in fields)


def test_a_folder_with_its_own_analyzer_or_live_module_does_no_harm():
    for name in ("analyzer.py", "live.py"):
        Path(name).write_text("raise SystemExit('this is not turnclock')")
    process = spawn("schema", "suite")
    assert (process.communicate()[1], process.returncode) == ("", 0)


def test_the_changelog_begins_with_the_present_version():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert (
        re.search(r"^## (.*)", (ROOT / "CHANGELOG.md").read_text(), re.M)[1] == project["version"]
    )
