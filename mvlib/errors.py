"""The exceptions that users are meant to see, and the exit status that each gives."""


class MvlibError(ValueError):
    """A fault in the input, settings or surroundings. The message gives cause and way out.

    The command line prints it without a traceback, also when an executor raised it.
    """

    status = 1


class SettingError(MvlibError):
    """An invalid setting. Trying again will not help."""

    status = 2


class InputShrank(MvlibError):
    """An input that has shrunk so much that someone should look at it."""

    status = 3


class OutputBusy(MvlibError):
    """An output that another run is writing to. Trying again later may help."""

    status = 75  # EX_TEMPFAIL
