"""Writes bakery.jsonl, a synthetic pi log. No model or tool ran.

Its totals follow a published run of a site-building agent. Everything else is made up.
"""

import json
import random
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

START_MS = 1_780_304_400_000
MODEL = "claude-sonnet-4-6"
WALL_MS, MODEL_MS, TIMEOUT_MS, BACKOFF_MS = 181_000, 149_000, 10_500, 2_000
FIRST_CONTEXT, PEAK_CONTEXT = 12_000, 101_000
PRICES = {"input": 3.0, "output": 15.0, "cacheRead": 0.3, "cacheWrite": 3.75}

Call = tuple[str, str, int, int]
"""A tool, what it is called on, its ms and the characters it returns."""

# One list per successful reply. Calls in a list run in parallel.
REPLIES: list[list[Call]] = [
    [("Skill", "site-design", 40, 52_000), ("Skill", "block-markup", 35, 27_000)],
    [("site_create", "bakery", 1_150, 420)],
    [("site_start", "bakery", 5_800, 310)],
    [("wp_cli", "theme list", 620, 540), ("wp_cli", "plugin list", 580, 610)],
    [("Write", "theme/theme.json", 12, 60), ("Write", "theme/style.css", 9, 60)],
    [("Write", "theme/functions.php", 10, 64)],
    [("Write", "theme/parts/header.html", 11, 68), ("Write", "theme/parts/footer.html", 8, 68)],
    [("Write", "theme/templates/index.html", 9, 70)],
    [("wp_cli", "theme activate bakery", 710, 90)],
    [("Write", "pages/home.html", 12, 58)],
    [("validate_blocks", "pages/home.html", 2_700, 14_500)],
    [("Edit", "pages/home.html", 14, 180)],
    [("validate_blocks", "pages/home.html", 2_200, 7_500)],
    [("wp_cli", "post create pages/home.html", 760, 110)],
    [("wp_cli", "option update show_on_front page", 540, 80)],
    [("inspect_design", "/ at 1280px", 2_300, 24_000)],
    [("Read", "theme/style.css", 8, 3_900)],
    [("Edit", "theme/style.css", 13, 190)],
    [("inspect_design", "/#menu at 1280px", 2_100, 22_500)],
    [("Edit", "theme/style.css", 12, 170)],
    [("Edit", "theme/theme.json", 11, 160)],
    [("inspect_design", "/ at 390px", 2_050, 21_500), ("Read", "theme/theme.json", 7, 2_100)],
    [("Edit", "theme/style.css", 12, 210)],
    [("Edit", "theme/parts/header.html", 10, 150)],
    [("inspect_design", "/#visit at 390px", 1_950, 20_500)],
    [("Edit", "theme/style.css", 11, 175)],
    [("inspect_design", "/ at 768px", 2_000, 19_500)],
    [("wp_cli", "cache flush", 445, 40)],
    [("take_screenshot", "/", 1_490, 90)],
    [],
]


def spread(total: int, weights: list[float]) -> list[int]:
    shares = [round(total * weight / sum(weights)) for weight in weights]
    shares[-1] += total - sum(shares)
    return shares


def usage(fresh: int, output: int, cached: int, written: int) -> dict[str, Any]:
    tokens = {"input": fresh, "output": output, "cacheRead": cached, "cacheWrite": written}
    cost = {key: round(count * PRICES[key] / 1e6, 6) for key, count in tokens.items()}
    total = round(sum(cost.values()), 6)
    return {**tokens, "totalTokens": sum(tokens.values()), "cost": {**cost, "total": total}}


def reply(start: int, ms: int, **fields: Any) -> tuple[int, dict[str, Any]]:
    source = {"api": "anthropic-messages", "provider": "anthropic", "model": MODEL}
    return start + ms, {
        "role": "assistant",
        **source,
        **fields,
        "timestamp": start,
        "durationMs": ms,
    }


def results(number: int, calls: list[Call], start: int) -> Iterator[tuple[int, dict[str, Any]]]:
    end = start + max(ms for _, _, ms, _ in calls)
    for index, (name, _, ms, chars) in enumerate(calls):
        text = (f"synthetic output of call {number}.{index}. " * chars)[:chars]
        message = {"role": "toolResult", "toolCallId": f"call_{number}_{index}", "toolName": name}
        content = [{"type": "text", "text": text}]
        yield (
            end,
            {**message, "content": content, "isError": False, "durationMs": ms, "timestamp": end},
        )


def messages() -> Iterator[tuple[int, dict[str, Any]]]:
    chance = random.Random(7)
    writes = [sum(name == "Write" for name, *_ in calls) for calls in REPLIES]
    outputs = [chance.randint(110, 260) + 520 * count for count in writes]
    times = spread(MODEL_MS - TIMEOUT_MS, [output + chance.randint(60, 140) for output in outputs])
    added = [
        o + sum(call[3] for call in calls) / 3 for o, calls in zip(outputs, REPLIES, strict=True)
    ]
    growth = [FIRST_CONTEXT, *spread(PEAK_CONTEXT - FIRST_CONTEXT, added[:-1])]
    tool_ms = sum(max((call[2] for call in calls), default=0) for calls in REPLIES)
    pauses = spread(WALL_MS - MODEL_MS - BACKOFF_MS - tool_ms, [1] * len(REPLIES))
    now, cached = START_MS, 0
    yield now, {"role": "user", "content": "Build a page for my bakery", "timestamp": now}
    for number, calls in enumerate(REPLIES):
        now += pauses[number]
        if number == 1:
            failure = {"stopReason": "error", "errorMessage": "Request timed out."}
            yield reply(now, TIMEOUT_MS, content=[], usage=usage(0, 0, 0, 0), **failure)
            now += TIMEOUT_MS + BACKOFF_MS
        content: list[dict[str, Any]] = [
            {
                "type": "toolCall",
                "id": f"call_{number}_{i}",
                "name": name,
                "arguments": {"path": on},
            }
            for i, (name, on, _, _) in enumerate(calls)
        ]
        yield reply(
            now,
            times[number],
            content=content or [{"type": "text", "text": "The bakery page is ready."}],
            usage=usage(3, outputs[number], cached, growth[number] - (0 if cached else 3)),
            stopReason="toolUse" if calls else "stop",
        )
        now, cached = now + times[number], sum(growth[: number + 1]) - 3
        if calls:
            yield from results(number, calls, now)
            now += max(call[2] for call in calls)


def stamp(ms: int) -> str:
    time = datetime.fromtimestamp(ms / 1000, UTC)
    return time.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def log() -> str:
    header = {
        "type": "session",
        "version": 3,
        "id": "synthetic-bakery",
        "timestamp": stamp(START_MS),
    }
    entries: list[dict[str, Any]] = [{**header, "turnclock": {"origin": "synthetic"}}]
    for number, (at, message) in enumerate(messages()):
        ids = {"id": f"{number:08x}", "parentId": f"{number - 1:08x}" if number else None}
        entries.append({"type": "message", **ids, "timestamp": stamp(at), "message": message})
    return "".join(json.dumps(entry, separators=(",", ":")) + "\n" for entry in entries)


if __name__ == "__main__":
    Path(__file__).with_name("bakery.jsonl").write_bytes(log().encode())
