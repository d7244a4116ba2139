"""What a model remembers of how its input was read, so that new input is read in the same way."""

from dataclasses import field, replace
from typing import Any

from mvlib.settings.sources import PageSettings
from mvlib.sources.columns import Columns
from mvlib.utils.packing import stored

# These settings decide what a page's text and tags are.
FIT_SETTINGS = {"text_column", "all_text", "tags_column", "tag_separator"}


@stored
class ColumnRoles:
    settings: dict[str, Any] = field(default_factory=dict)  # the fit's FIT_SETTINGS
    found_separator: str | None = None  # what the fit's tags showed; a few new rows may not
    required: tuple[str, ...] = ()  # columns of further views that new pages must have
    optional: tuple[str, ...] = ()  # and those that they may lack

    @classmethod
    def of(cls, settings: PageSettings, found_separator: str | None) -> "ColumnRoles":
        return cls(settings.model_dump(include=FIT_SETTINGS), found_separator)

    def applied_to(self, given: PageSettings) -> tuple[PageSettings, Columns]:
        """Fill in the settings that the user has not `given`, and say what to look for."""
        typed = given.model_fields_set
        inherited = {name: value for name, value in self.settings.items() if name not in typed}
        # Only what was typed counts as set: new pages may lack the fit's column of tags.
        settings = PageSettings.model_construct(typed, **dict(given) | inherited)
        columns = Columns.of_pages(settings, self.required, self.optional)
        return settings, replace(columns, found_separator=self.found_separator)
