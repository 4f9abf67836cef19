NAME = "evaluate"


def command(): ...
