"""Small synthetic logs for the pages."""

from tests.builders import pi, write

MARKUP = "</template><img src=x onerror=alert(1)>"
DAY = 86_400_000
KEY = "sk-ant-api03-" + "synthetic0" * 4


def log(name, title, at=0, ms=1000, fails=False):
    failure = [pi.failure(at, at + 50, f"529 {MARKUP}")] * fails
    call = pi.reply(at + 50, at + 100, pi.call("a", command=f"pytest zebra '{MARKUP}'"))
    rest = pi.result(at + 600, "a", 500), pi.reply(at + 600, at + 600 + ms, "Done")
    return write(pi.header(at), pi.prompt(at, title), *failure, call, *rest, name=name)


def append(path, *records):
    with path.open("a") as file:
        file.write(write(*records, name="more").read_text())


def with_texts(name="talk.jsonl"):
    """Each of its texts is longer than a report's piece of it, and ends with a word of its own."""
    long = "word " * 1000
    script = f"pytest -q --token={KEY} {long}input-end"
    edit = pi.call("e", "edit", path="/work/src/app.py", newText="one\ntwo", password="hunter2x9")
    return write(
        pi.header(),
        pi.prompt(0, f"Fix the tests {long}prompt-end"),
        pi.reply(0, 2000, f"I will edit with hunter2x9 {MARKUP} {long}reply-end", edit),
        pi.result(2100, "e", 100, "Saved with hunter2x9"),
        pi.reply(2100, 3000, pi.call("t", command=script)),
        pi.result(9000, "t", 6000, f"\x1b[31mFAILED\x1b[0m {long}middle {long}{KEY}", isError=True),
        pi.reply(9000, 9500, "Done with hunter2x9"),
        name=name,
    )
