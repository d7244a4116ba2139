"""Settings for placing new pages with a saved model."""

from mvlib.settings.base import Settings, setting


class ApplySettings(Settings):
    """Model"""

    model: str = setting(
        help="A result folder, a stage of `mvlib run`, or a model saved from Python or Spark.",
        metavar="MODEL",
        positional=True,
    )
