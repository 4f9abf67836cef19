import io
import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.live.helpers import saved

SKILLS = (".claude/skills/turnclock/SKILL.md", ".agents/skills/turnclock/SKILL.md")


@pytest.fixture
def settings():
    path = Path.home() / ".claude/settings.json"
    path.parent.mkdir()
    return path


def files():
    return {path: path.is_file() and path.read_bytes() for path in Path.home().rglob("*")}


def test_it_installs_a_working_command_twice_and_leaves_nothing_behind(cli):
    assert "alias claude='turnclock record --history -- claude'" in cli("setup", "--yes").out
    installed = files()
    names = {str(path.relative_to(Path.home())) for path in installed if installed[path]}
    assert names == {*SKILLS, ".claude/settings.json"}
    for skill in SKILLS:
        _, head, body = (Path.home() / skill).read_text().split("---\n")
        assert yaml.safe_load(head)["name"] == "turnclock" and "/turnclock report --current" in body
    line = json.loads((Path.home() / ".claude/settings.json").read_text())["statusLine"]
    program, word = shlex.split(line["command"])
    assert word == "statusline" and subprocess.check_output([program, "--version"], env={})
    assert "set up already" in cli("setup").out and files() == installed
    assert cli("setup", "--remove", "--yes").code == 0 and files() == {}
    assert cli("setup", "--remove").out == "Nothing to remove.\n"


@pytest.mark.parametrize(
    "text",
    [
        "{}",
        '{"a":1e400,"b":{"statusLine":"é \\u00e9"}}',
        '\ufeff{\r\n\t"model": "opus",\r\n\t"env": {"A": "}"}\r\n}\r\n',
        '\n {\n    "hooks": [\n      1\n    ]\n}',
    ],
)
def test_every_other_byte_of_the_settings_stays(cli, settings, text):
    settings.write_bytes(text.encode())
    settings.chmod(0o600)
    cli("setup", "--yes")
    after = json.loads(settings.read_bytes())
    assert after.pop("statusLine")["type"] == "command" and after == json.loads(text.encode())
    cli("setup", "--remove", "--yes")
    assert (settings.read_bytes(), settings.stat().st_mode & 0o777) == (text.encode(), 0o600)


@pytest.mark.parametrize("order", ["abs", "asb"])
def test_removing_works_after_the_agent_has_rewritten_the_file(cli, settings, order):
    ours = {"type": "command", "command": "/old/place/turnclock statusline", "padding": 2}
    members = {"a": ("a", 1), "b": ("b", [2]), "s": ("statusLine", ours)}
    text = json.dumps(dict(map(members.get, order)), indent=2)
    settings.write_text(text)
    cli("setup", "--remove", "--yes")
    assert settings.read_text() == json.dumps({"a": 1, "b": [2]}, indent=2)
    settings.write_text(text)
    cli("setup", "--yes")
    moved = json.loads(settings.read_text())["statusLine"]
    assert moved["padding"] == 2 and "/old/" not in moved["command"]


@pytest.mark.parametrize("command", ["~/line.sh", "turnclock statusline | cut -c-80"])
def test_the_users_own_status_line_and_skill_stay(cli, settings, command):
    saved(settings, {"statusLine": {"type": "command", "command": command}})
    saved(Path.home() / SKILLS[0], "My own notes")
    before = files()
    ran = cli("setup", "--yes")
    assert "was not written by turnclock" in ran.out and (Path.home() / SKILLS[1]).exists()
    assert ("also pipe its input" in ran.out) == ("turnclock" not in command)
    cli("setup", "--remove", "--yes")
    assert files() == before


@pytest.mark.parametrize("data", [b'{"a": 1,}', b"// note\n{}", b"[]", "{}".encode("utf-16")])
def test_settings_that_cannot_be_parsed_stop_everything(cli, settings, data):
    settings.write_bytes(data)
    before, ran = files(), cli("setup", "--yes")
    assert ran.code == 2 and str(settings) in ran.err and files() == before


@pytest.mark.parametrize(("answer", "is_done"), [("y\n", True), ("\n", False), (None, False)])
def test_it_shows_its_changes_and_asks_first(cli, monkeypatch, answer, is_done):
    keyboard = io.StringIO(answer or "y\n")
    keyboard.isatty = lambda: answer is not None
    monkeypatch.setattr(sys, "stdin", keyboard)
    ran = cli("setup")
    assert SKILLS[0] in ran.out and "settings.json" in ran.out
    assert (ran.code, bool(files())) == (0 if is_done else 2, is_done)


def test_it_follows_a_moved_folder_and_a_linked_file(cli, monkeypatch, tmp_path):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "moved"))
    (tmp_path / "moved").mkdir()
    (link := tmp_path / "moved/settings.json").symlink_to(saved(tmp_path / "dotfiles.json", {}))
    cli("setup", "--yes")
    assert link.is_symlink() and "statusLine" in Path("dotfiles.json").read_text()
    assert Path("moved/skills/turnclock/SKILL.md").exists()
    assert not (Path.home() / ".claude").exists()


def test_read_only_settings_stop_everything(cli, settings):
    settings.write_text("{}")
    settings.chmod(0o444)
    before, ran = files(), cli("setup", "--yes")
    assert ran.code == 2 and "is read-only" in ran.err and files() == before
