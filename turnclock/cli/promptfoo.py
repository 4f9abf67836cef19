NAME = "promptfoo"


def command(): ...
