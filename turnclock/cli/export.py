NAME = "export"


def command(): ...
