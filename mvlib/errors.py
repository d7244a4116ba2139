"""The one exception that users are meant to see."""


class MvlibError(ValueError):
    """A fault in the input, settings or surroundings. The message gives cause and way out.

    The command line prints it without a traceback, also when an executor raised it.
    """
