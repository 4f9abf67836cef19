"""The findings of many sessions together."""

import random

import pytest

import turnclock
from tests.builders import column
from tests.work import MINUTE, Work, cost, found


def history(*works):
    for work in works:
        work.reply().write()
    return turnclock.analyze("logs")


def running(command, ms, times=1, **options):
    return Work(**options).prompt().calls(times, "Bash", ms=ms, command=command)


def test_each_subject_has_its_own_saving_sessions_and_worst_example():
    worst = running("npm test", 400_000)
    report = history(running("npm test", 200_000), worst, running("cargo build", 300_000))
    tests, builds = report["findings"]
    assert [tests[key] for key in ("subject", "sessions", "savesMs")] == ["npm test", 2, 300_000]
    assert [builds[key] for key in ("subject", "sessions", "savesMs")] == [
        "cargo build",
        1,
        150_000,
    ]
    assert [tests["worst"][key] for key in ("id", "path", "line")] == [
        worst.id,
        f"logs/{worst.id}.jsonl",
        2,
    ]


def test_waits_that_are_small_in_each_session_add_up():
    report = history(*(Work().prompt().call(asks=20_000) for _ in range(5)))
    assert not any(column(report["sessions"], "findings"))
    assert column(report["findings"], "savesMs") == [100_000]


def test_a_setting_is_charged_for_the_sessions_that_it_would_make_dearer():
    def works(steady, **options):
        paused = Work(**options).prompt().call(tokens=80_000).reply()
        for _ in range(4):
            paused.prompt(10 * MINUTE).reply()
        others = [Work(**options).prompt().call(tokens=80_000) for _ in range(steady)]
        return [paused.prompt(), *others]

    after = sum(cost(work.reply().read()) for work in works(1, lifetime=60 * MINUTE))
    report = history(*works(1))
    (finding,) = found(report, "lost-cache")
    assert finding["savesUsd"] == pytest.approx(report["totals"]["costUsd"] - after)
    assert finding["sessions"] == 1
    assert found(history(*works(6)[1:]), "lost-cache") == []


def test_a_command_that_got_slower_is_dated_and_saves_the_difference():
    times = [20_000] * 4 + [50_000] * 4
    report = history(*(running("make", ms, 2, day=day) for day, ms in enumerate(times)))
    (finding,) = found(report, "got-slower")
    assert [finding[key] for key in ("subject", "sessions", "savesMs")] == ["make", 4, 240_000]
    assert "from 20.0s to 50.0s on 2026-06-01" in finding["message"]
    mended = (running("make", 20_000, 2).reply().read()["timing"]["activeMs"] for _ in times)
    assert finding["savesMs"] == report["totals"]["activeMs"] - sum(mended)


@pytest.mark.parametrize(
    ("seconds", "folders"),
    [([20] * 4 + [50] * 4 + [20] * 3, "a" * 11), ([20] * 4 + [50] * 4, "aaaabbbb")],
)
def test_a_command_that_recovered_or_ran_in_another_project_did_not_get_slower(seconds, folders):
    days = enumerate(zip(seconds, folders, strict=True))
    works = (running("make", 1000 * s, 2, day=day, cwd=f"/{folder}") for day, (s, folder) in days)
    assert found(history(*works), "got-slower") == []


def test_the_slowdowns_of_two_projects_are_two_findings():
    times = {"/a": [20] * 4 + [50] * 4, "/b": [10] * 4 + [60] * 4}
    days = ((cwd, day, s) for cwd, own in times.items() for day, s in enumerate(own))
    report = history(*(running("make", 1000 * s, 2, day=day, cwd=cwd) for cwd, day, s in days))
    assert column(found(report, "got-slower"), "savesMs") == [400_000, 240_000]


def test_a_wait_that_the_log_does_not_mark_is_no_slowdown():
    works = [running("./job", 1000 if day < 4 else 50_000, 2, day=day) for day in range(8)]
    for work in works:
        work.records = [record for record in work.records if record["type"] != "call-started"]
        for record in work.records:
            record.pop("permissionDecision", None)
    assert found(history(*works), "got-slower") == []


@pytest.mark.usefixtures("any_saving_counts")
def test_noise_is_not_taken_for_a_slowdown():
    chance = random.Random(1)
    works = [Work(day=day).prompt() for day in range(20)]
    for work in works:
        for number in range(20):
            ms = round(40_000 * chance.lognormvariate(0, 0.5))
            work.calls(2, "Bash", ms=ms, command=f"./job{number}")
    assert found(history(*works), "got-slower") == []


@pytest.mark.parametrize(
    ("later", "subject", "remedy"),
    [
        ("2.1.6", "claude-code 2.1.6", "claude install 2.1.5"),
        ("2.1.5", "claude-sonnet-4-6", "/model"),
    ],
)
def test_slower_replies_go_to_a_new_version_or_else_to_the_model(later, subject, remedy):
    before = [Work(day=day, version="2.1.5") for day in range(4)]
    after = [Work(day=day, version=later, reply_ms=6000) for day in range(4, 8)]
    report = history(*(work.prompt().calls(9) for work in before + after))
    (finding,) = found(report, "got-slower")
    assert (finding["subject"], finding["savesMs"]) == (subject, 4 * 10 * 4000)
    assert remedy in finding["remedy"]


def test_redact_takes_the_folders_off_a_model_that_got_slower(cli):
    for day in range(8):
        work = Work(day=day, reply_ms=2000 if day < 4 else 6000).prompt().calls(9).reply()
        path = work.write()
        path.write_text(path.read_text().replace("claude-sonnet-4-6", "/home/zebra/m.gguf"))
    out = cli("report", "logs", "--redact").words
    assert "With m.gguf" in out and "zebra" not in out


def test_redact_hides_a_projects_own_names_in_the_findings(cli):
    history(running("make zebra", 200_000), running("./zebra.sh", 200_000))
    ran = cli("report", "logs", "--redact", "--format", "json")
    assert column(ran.json["findings"], "subject") == ["make (unnamed 1)", "(unnamed 2)"]
    assert "zebra" not in ran.out and "logs/" not in ran.out
