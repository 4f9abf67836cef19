"""Stands in for an agent: it posts a recording's telemetry, and leaves that recording's log."""

import json
import os
import re
import shutil
import sys
import urllib.request
from pathlib import Path

logs = Path(os.environ["FAKE_LOGS"])
Path("started.json").write_text(json.dumps({"argv": sys.argv[1:], "env": dict(os.environ)}))
shutil.copytree(
    logs,
    Path.home() / os.environ["FAKE_HOME"],
    copy_function=shutil.copyfile,
    ignore=lambda *_: ["telemetry.jsonl"],
    dirs_exist_ok=True,
)
named = re.search(r'endpoint="(.*?)/v1/logs"', " ".join(sys.argv))
url = (
    named[1]
    if named
    else os.environ.get("GEMINI_TELEMETRY_OTLP_ENDPOINT")
    or os.environ["OTEL_EXPORTER_OTLP_ENDPOINT"]
)
for body in (logs / "telemetry.jsonl").read_bytes().splitlines():
    kind = "traces" if b"resourceSpans" in body else "logs"
    urllib.request.urlopen(
        urllib.request.Request(f"{url}/v1/{kind}", body, {"Content-Type": "application/json"})
    )
print("the agent's own output")
sys.exit(int(os.environ.get("FAKE_EXIT", 0)))
