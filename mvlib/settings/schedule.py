"""Settings for scheduled runs. The sections of a run's file take those of the commands."""

from mvlib.settings.base import Settings, setting


class RunSettings(Settings):
    """Run"""

    file: str = setting(help="The output, input and stages.", metavar="FILE.toml", positional=True)
    fresh: bool = setting(False, help="Fit the models from scratch; ids are still matched.")
    allow_shrink: bool = setting(
        False, help="Publish even if a source or half of the input is gone."
    )


class OutputSettings(Settings):
    """Output"""

    output: str = setting(help="Folder or URI for the runs.", metavar="DIR", min_length=1)
    names: str | None = setting(
        None, help="A TOML file of your own names for facets, clusters and nodes.", metavar="FILE"
    )
    keep_runs: int | None = setting(
        None,
        help="Delete all but this many runs and those to roll back to; all are kept if unset.",
        ge=1,
    )


class StartSettings(Settings):
    """Start"""

    start_from: str | None = setting(
        None,
        help="A saved model whose groups and ids the stage's first run starts from.",
        metavar="MODEL",
    )
