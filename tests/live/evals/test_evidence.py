"""The call that a failed check leads to."""

import pytest

from tests.builders import pi, write
from turnclock.analyzer.pipeline.price_list import Prices
from turnclock.analyzer.pipeline.run import conversation
from turnclock.live.evals.evidence import naming
from turnclock.live.runs.result import Replayed

CALLS = [
    pi.call("1", command="echo wrong >a.py; mkdir -p 'pages/[slug]'"),
    pi.call("2", "write", path="/tmp/workspace/drafts/post.md", content="x"),
    pi.call("3", command="echo x > data.py; echo x > README.md"),
    pi.call("4", command="cat a.py notes.txt"),
]


@pytest.mark.parametrize(
    ("path", "number", "relation"),
    [
        ("a.py", 1, "names-path"),
        ("pages/[slug]", 1, "names-path"),
        ("drafts/*.md", 2, "names-path"),
        ("${FOLDER}/post.md", 2, "names-path"),
        ("*.md", 3, "names-path"),
        ("notes.txt", 4, "names-path"),
        ("other/post.md", 2, "last-change"),
    ],
)
def test_a_path_leads_to_the_last_call_that_wrote_it(path, number, relation):
    log = write(pi.header(), *(pi.reply(at, at + 1, call) for at, call in enumerate(CALLS)))
    run = Replayed(*conversation(log, Prices()))
    assert naming(run, [path]) == {"span": f"0-call-{number}", "relation": relation}
