NAME = "run"


def command(): ...
