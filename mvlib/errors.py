"""The exceptions that users are meant to see, and the exit status that each gives."""


class MvlibError(ValueError):
    """A fault in the input, settings or surroundings. The message gives cause and way out.

    The command line prints it without a traceback, also when an executor raised it.
    """

    status = 1


class SettingError(MvlibError):
    """Trying again will not help."""

    status = 2


class InputShrank(MvlibError):
    """Someone should look at the input."""

    status = 3


class OutputBusy(MvlibError):
    """Another run is at work; try again later."""

    status = 75  # EX_TEMPFAIL
