import os
import re
import shutil
from pathlib import Path

import pytest
import yaml

from tests.builders import BAKERY, ROOT, pi
from tests.github import action, shell

PAGE = (ROOT / "docs" / "ci.md").read_text()


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


@pytest.mark.parametrize("commands", blocks("sh"), ids=lambda commands: commands.split()[1])
def test_the_commands_in_the_ci_page_run_as_written(commands):
    for folder in ("sample_sessions", "examples", "tests"):
        os.symlink(ROOT / folder, folder)
    ran = shell(commands)
    assert ran.returncode == 0, ran.stdout + ran.stderr


def test_the_gitlab_job_and_the_settings_file_work():
    Path("agent-logs").mkdir()
    shutil.copy(BAKERY, "agent-logs")
    Path("turnclock.toml").write_text(blocks("toml")[0])
    job = yaml.safe_load(blocks("yaml")[-2])["agent-budgets"]
    assert shell(job["script"][-1]).returncode == 0
    assert "tool-time:bash" in Path(job["artifacts"]["reports"]["junit"]).read_text()


@pytest.mark.parametrize(
    ("budgets", "code"),
    [("requests=2\n\ntokens=1M\n", 0), ("requests=1", 1), ("cost=$1", 3), ("", 2)],
)
def test_the_action_passes_on_the_verdict(budgets, code):
    ran = action(path=str(pi.run("my logs/$(touch pwned).jsonl")), max=budgets)
    assert (ran.returncode, Path("pwned").exists()) == (code, False)
    assert code == 2 or ("### Check" in Path("summary").read_text() and ran.stdout.startswith("::"))


def test_the_action_compares_with_a_baseline():
    for number in range(8):
        pi.run(f"{'ab'[number % 2]}/{number}.jsonl", tokens=1000 * (1 + number % 2) + number)
    assert (
        action(path="b", baseline="a", check="false", **{"fail-on": "tokens=+10%"}).returncode == 1
    )
    assert action(path="b", max="requests=9", **{"fail-on": "tokens=+10%"}).returncode == 2
