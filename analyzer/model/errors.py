"""Errors that are the user's to fix. Each message is one line and names its cause."""


class TurnclockError(Exception):
    """Wrong usage, or input that cannot be read. Takes one message per problem."""

    def __str__(self) -> str:
        return "\n".join(self.args)


class UnreadableLog(TurnclockError):
    """A file that yields no session. The message is the cause, without the path."""


class EmptyLog(UnreadableLog):
    """A run that crashed before its first record leaves one."""


class NotASession(UnreadableLog):
    """A sound file that holds no session. Inside a folder it is a side file, not a fault."""


class SavedReport(NotASession):
    """What turnclock itself has printed."""


class UnknownFormat(NotASession):
    """No reader claims the file.

    It may be any other file, or a log in a form that we cannot read.
    """


def os_cause(error: OSError) -> str:
    return (error.strerror or type(error).__name__).lower()
