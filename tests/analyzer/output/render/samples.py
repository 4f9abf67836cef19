"""Small synthetic logs for the pages."""

from tests.builders import pi, write

MARKUP = "</template><img src=x onerror=alert(1)>"
DAY = 86_400_000


def log(name, title, at=0, ms=1000, fails=False):
    failure = [pi.failure(at, at + 50, f"529 {MARKUP}")] * fails
    call = pi.reply(at + 50, at + 100, pi.call("a", command=f"pytest zebra '{MARKUP}'"))
    rest = pi.result(at + 600, "a", 500), pi.reply(at + 600, at + 600 + ms, "Done")
    return write(pi.header(at), pi.prompt(at, title), *failure, call, *rest, name=name)
