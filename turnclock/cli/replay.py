NAME = "replay"


def command(): ...
