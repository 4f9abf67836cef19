import json
import re
import shutil

import pytest

from tests.builders import ROOT

CASES = sorted((ROOT / "tests" / "cases").glob("*/*/case.json"))


def found_at(document, path):
    for step in path.split("."):
        key = int(step) if isinstance(document, list) and step != "#" else step
        document = len(document) if step == "#" else document[key]
    return document


def fits(value, right):
    match right:
        case {"any": choices}:
            return any(fits(value, choice) for choice in choices)
        case [int() | float() as low, int() | float() as high]:
            return value is not None and low <= value <= high
    return value == right


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.parent.name)
def test_a_case_gives_its_right_values(path, cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    case = json.loads(path.read_bytes())
    shutil.copytree(path.parent, ".", ignore=lambda *_: ["case.json"], dirs_exist_ok=True)
    ran = cli(*case["args"])
    for key, right in case["expect"].items():
        if key in ("stdout", "stderr"):
            assert re.search(right, ran.out if key == "stdout" else ran.err)
        else:
            value = ran.code if key == "exit" else found_at(ran.json, key)
            assert fits(value, right), f"{key} is {value}"
