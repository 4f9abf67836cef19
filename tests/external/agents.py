"""The real agents: which release is tested, and how it is pointed at a scripted model.

Run as a program, this installs them into `.venv/agents`.
"""

import json
import os
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tests.builders import ROOT
from tests.live.helpers import saved

INSTALLED = ROOT / ".venv" / "agents"
PROMPT = "Plan my trip"
CLAUDE = "claude-sonnet-4-6"


@dataclass(frozen=True)
class RealAgent:
    packages: str
    program: str
    start: Callable[[str], tuple[list[str], dict[str, str]]]
    """Writes its settings for a model's URL, and returns its arguments and variables."""
    shell: str = "bash"
    command_key: str = "command"

    def running(self, command):
        return {"name": self.shell, "input": {self.command_key: command, "description": "A step"}}


def at_home(name, content):
    saved(Path.home() / name, content)


def claude(url):
    return ["-p", PROMPT, "--allowedTools", "Bash"], {"ANTHROPIC_BASE_URL": url}


def codex(url):
    """Its built-in provider tries a WebSocket first."""
    settings = f"""
        model = "gpt-5.5"
        openai_base_url = "{url}/v1"
        approval_policy = "never"
        sandbox_mode = "danger-full-access"
    """
    at_home(".codex/config.toml", settings)
    return ["exec", "--skip-git-repo-check", PROMPT], {"CODEX_API_KEY": "dummy"}


def gemini(url):
    security = {"auth": {"selectedType": "gemini-api-key"}, "folderTrust": {"enabled": False}}
    at_home(".gemini/settings.json", {"security": security})
    variables = {"GEMINI_API_KEY": "dummy", "GOOGLE_GEMINI_BASE_URL": url}
    return ["-m", "gemini-2.5-pro", "--yolo", "-p", PROMPT], variables


def copilot(url):
    variables = {"COPILOT_PROVIDER_BASE_URL": f"{url}/v1", "COPILOT_MODEL": "gpt-4.1"}
    return ["--allow-all", "-p", PROMPT], variables | {"COPILOT_OFFLINE": "true"}


def qwen(url):
    variables = {"OPENAI_BASE_URL": f"{url}/v1", "OPENAI_API_KEY": "dummy"}
    return ["--auth-type", "openai", "-m", "qwen3-coder-plus", "--yolo", PROMPT], variables


def opencode(url):
    provider = {"anthropic": {"options": {"baseURL": f"{url}/v1"}}}
    settings = {"provider": provider, "model": f"anthropic/{CLAUDE}", "permission": "allow"}
    at_home(".config/opencode/opencode.json", settings)
    return ["run", PROMPT], {"OPENCODE_DISABLE_MODELS_FETCH": "1"}


def opencode_2(url):
    return ["run", "--standalone", PROMPT], opencode(url)[1]


def lab(url):
    """A provider in the form that pi and its forks share."""
    model = {"id": CLAUDE, "name": CLAUDE}
    provider = {"baseUrl": url, "api": "anthropic-messages", "apiKey": "dummy", "models": [model]}
    return {"providers": {"lab": provider}}


def pi(url):
    at_home(".pi/agent/models.json", lab(url))
    return ["--model", f"lab/{CLAUDE}", "-p", PROMPT], {"PI_OFFLINE": "1"}


def oh_my_pi(url):
    at_home(".omp/agent/models.yml", json.dumps(lab(url)))
    return ["--model", f"lab/{CLAUDE}", "-p", PROMPT], {}


def openclaw(url):
    defaults = {"model": {"primary": f"lab/{CLAUDE}"}, "workspace": str(Path.cwd())}
    at_home(".openclaw/openclaw.json", {"models": lab(url), "agents": {"defaults": defaults}})
    return ["agent", "--local", "--agent", "main", "--message", PROMPT], {}


def studio(url):
    variables = {"WPCOM_AI_PROXY_BASE_URL": url, "STUDIO_WPCOM_TOKEN": "dummy"}
    return ["code", "--json", PROMPT], variables


def mini_swe_agent(url):
    variables = {"ANTHROPIC_BASE_URL": url, "MSWEA_CONFIGURED": "true"}
    variables["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
    variables["MSWEA_COST_TRACKING"] = "ignore_errors"
    return ["-m", f"anthropic/{CLAUDE}", "-y", "--exit-immediately", "-t", PROMPT], variables


AGENTS = {
    "claude": RealAgent("@anthropic-ai/claude-code@2.1.358", "claude", claude, "Bash"),
    "codex": RealAgent("@openai/codex@0.177.4", "codex", codex, "exec_command", "cmd"),
    "gemini": RealAgent("@google/gemini-cli@0.72.0", "gemini", gemini, "run_shell_command"),
    "copilot": RealAgent("@github/copilot@1.0.102", "copilot", copilot),
    "qwen": RealAgent("@qwen-code/qwen-code@0.24.4", "qwen", qwen, "run_shell_command"),
    "opencode": RealAgent("opencode-ai@1.19.5", "opencode", opencode),
    "opencode-2": RealAgent("@opencode/cli@2.2.5", "opencode", opencode_2, "shell"),
    "pi": RealAgent("@earendil-works/pi-coding-agent@1.11.0", "pi", pi),
    "oh-my-pi": RealAgent("@oh-my-pi/pi-coding-agent@18.2.3 bun@1.5.0", "omp", oh_my_pi),
    "openclaw": RealAgent("openclaw@2026.9.6", "openclaw", openclaw, "exec"),
    "studio": RealAgent("wp-studio@1.22.0", "studio", studio, "Bash"),
    "mini-swe-agent": RealAgent("mini-swe-agent==2.4.6", "mini", mini_swe_agent),
}


def programs_of(name):
    return INSTALLED / name / ("bin" if "==" in AGENTS[name].packages else "node_modules/.bin")


def install(name):
    """Each agent gets a folder of its own, and a scratch home while its installer runs."""
    folder, packages = INSTALLED / name, AGENTS[name].packages
    done = folder / "installed"
    if done.exists() and done.read_text() == packages:
        return
    saved(folder / "package.json", {})
    if "==" in packages:
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin/pip", "install", "--quiet", packages], check=True)
    else:
        own = {"HOME": str(folder), "NPM_CONFIG_USERCONFIG": str(Path.home() / ".npmrc")}
        command = ["npm", "install", "--no-audit", "--no-fund", *packages.split()]
        subprocess.run(command, cwd=folder, env=os.environ | own, check=True)
    done.write_text(packages)


if __name__ == "__main__":
    for name in AGENTS:
        install(name)
