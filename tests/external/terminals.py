"""Real agents in a terminal of tmux, each set up to talk to a loopback server."""

import shlex
from contextlib import contextmanager
from pathlib import Path

from tests.builders import wait_for
from tests.external.helpers import call, program
from tests.live.helpers import saved

KEY = "dummy-key-for-tests"
_CODEX = """
model = "gpt-5.5"
model_provider = "local"
approval_policy = "on-request"
sandbox_mode = "danger-full-access"
check_for_update_on_startup = false
[notice.model_migrations]
"gpt-5.5" = "gpt-6-sol"
[model_providers.local]
name = "local"
base_url = "{url}/v1"
env_key = "ANTHROPIC_API_KEY"
request_max_retries = 10
[projects."{folder}"]
trust_level = "trusted"
"""
_PI_GATE = """
export default (pi) => pi.on("tool_call", async (event, context) => {
  if (event.input.command?.startsWith("touch")) await context.ui.confirm("Allow it?", "touch");
});
"""


def claude(url):
    state = {
        "hasCompletedOnboarding": True,
        "customApiKeyResponses": {"approved": [KEY[-20:]], "rejected": []},
        "projects": {str(Path.cwd()): {"hasTrustDialogAccepted": True}},
    }
    saved(Path.home() / ".claude.json", state)
    saved(
        ".claude/settings.json",
        {"permissions": {"allow": ["Bash(sleep *)"]}},
    )
    options = ["--model", "claude-sonnet-4-6", "--permission-mode", "default"]
    return ["env", f"ANTHROPIC_BASE_URL={url}", program("CLAUDE"), *options]


def codex(url):
    saved(Path.home() / ".codex/config.toml", _CODEX.format(url=url, folder=Path.cwd()))
    rule = 'prefix_rule(pattern=["touch"], decision="prompt")'
    saved(Path.home() / ".codex/rules/default.rules", rule)
    return [program("CODEX")]


def pi(url):
    """pi asks for no approval by itself, so an extension does."""
    folder = Path.home() / ".pi/agent"
    saved(folder / "models.json", {"providers": {"anthropic": {"baseUrl": url}}})
    saved(folder / "settings.json", {"retry": {"maxRetries": 10, "baseDelayMs": 100}})
    saved(folder / "extensions/gate.js", _PI_GATE)
    return ["env", "PI_OFFLINE=1", program("PI"), "--model", "anthropic/claude-sonnet-4-6"]


class Terminal:
    def __init__(self, name):
        self.socket = f"{name}.socket"

    def tmux(self, *words):
        return call("tmux", "-S", self.socket, *words, LANG="C.UTF-8")

    def screen(self):
        return self.tmux("capture-pane", "-p")

    def until(self, text):
        try:
            wait_for(lambda: text in self.screen())
        except AssertionError:
            raise AssertionError(f"{text!r} did not appear in:\n{self.screen()}") from None

    def type(self, text):
        self.tmux("send-keys", "-l", text)
        self.until(text)

    def press(self, key):
        self.tmux("send-keys", key)

    def pid(self):
        return int(self.tmux("display-message", "-p", "#{pane_pid}"))


@contextmanager
def terminal(command, name="agent", columns=120):
    opened = Terminal(name)
    size = ("-x", str(columns), "-y", "40")
    opened.tmux("new-session", "-d", *size, f"exec {shlex.join(map(str, command))}")
    opened.tmux("set-option", "remain-on-exit", "on")
    try:
        yield opened
    finally:
        opened.tmux("kill-server")
