"""The roles of a table's columns, such as text, id and tags, and the names that they go by."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any

import pyarrow as pa

from mvlib.settings.sources import InputSettings, PageSettings
from mvlib.sources.cells import MIXED, column_of, values_of
from mvlib.utils.packing import stored

Names = tuple[str, ...]


def _names(spaced: str) -> Names:
    return tuple(spaced.split())


# In order of preference: a row takes its value from the first of these columns that has one.
URL = _names("url uri href link page_url")
OWN_ID = _names("id _id")
PAGE_ID = _names("doc_id docid document_id page_id")
ID = (*OWN_ID, *PAGE_ID, *URL)
TITLE = _names("title subject headline article_title document_title ti")
QUESTION = _names("question")
FULL_TEXT = _names(
    "text content body full_text fulltext body_text bodytext text_content plain_text main_text "
    "page_text page_content article_text article_body raw_text raw_content contents article "
    "document selftext transcript"
)
BODY = FULL_TEXT + _names(
    "review review_text reviewtext review_body abstract description extended summary message "
    "comment comment_text tweet tweet_text post_text answer response feedback sentence paragraph "
    "passage excerpt note notes abstract_note ab"
)
SINGLE_TAG = _names("tag keyword")
BIBLIOGRAPHIC_TAGS = _names("author_keywords index_keywords manual_tags")
TAGS = (*_names("tags keywords hashtags tag_list"), *SINGLE_TAG, *BIBLIOGRAPHIC_TAGS)
LABEL = _names("label category class topic")
LABELS = _names("labels categories")
LANGUAGE_CODE = _names("language lang language_code")
USER = _names("user user_id userid username user_name")
COUNT = _names("count tag_count n freq frequency users")
CRAWLED = _names("warc_date crawl_date crawled_at fetched_at fetch_time")
# Any record may have these, so they order the versions of a page only under an id that was named.
DATED = _names("updated_at updated last_modified modified timestamp date time")
PAGE_COLUMNS = ["id", "text", "tags", "label", "labels"]
KEPT_PREFIX = "input_"  # for a kept column whose name mvlib has another use for
REPEAT_SUFFIX = re.compile(r"_\(column_\d+\)$")  # as `unique_headings` marks a duplicate name
# These settings decide what a page's id, text and tags are.
FIT_SETTINGS = {"id_column", "text_column", "all_text", "tags_column", "tag_separator"}


@lru_cache(maxsize=4096)
def canonical(name: str) -> str:
    """Normalise a column name, so that `Doc ID`, `doc-id` and ` DOC_ID` are equal."""
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


@lru_cache(maxsize=4096)
def heading_of(name: str) -> str:
    """Return a column's canonical name, without the suffix that marks a duplicate."""
    return REPEAT_SUFFIX.sub("", canonical(name))


def is_repeated_heading(name: str) -> bool:
    return heading_of(name) != canonical(name)


def unique_headings(headings: Sequence[str]) -> list[str]:
    """Add its column's number to each heading that is blank or taken."""
    return [
        name if name and name not in headings[:place] else f"{name} (column {place + 1})".strip()
        for place, name in enumerate(headings)
    ]


def kept_columns(settings: PageSettings) -> list[str]:
    """Return the names that the --keep columns have in pages and in per-page tables."""
    roles: dict[str, Sequence[str | None]]
    roles = {"text": settings.text_column, "tags": [settings.tags_column]}
    roles |= dict.fromkeys(["label", "labels"], (settings.label_column,))

    def is_displaced(name: str) -> bool:
        return name == "id" or any(canonical(n) != name for n in roles.get(name, ()) if n)

    return [KEPT_PREFIX + name if is_displaced(name) else name for name in settings.keep]


def with_kept(pages: pa.Table, results: pa.Table, kept: Sequence[str]) -> pa.Table:
    """Make a per-page table: the id, the results, then kept columns, as input_NAME on a clash."""
    table = results.add_column(0, "id", pages["id"])
    for name in kept:
        clashes = name in results.column_names
        table = table.append_column(KEPT_PREFIX + name if clashes else name, pages[name])
    return table


@dataclass(frozen=True)
class Columns:
    """The columns to look for in each table.

    `text` is joined from several slots, and each slot and role lists the names it may have.
    """

    text: tuple[Names, ...] = (TITLE, QUESTION, BODY)
    roles: dict[str, Names] = field(default_factory=dict)
    carried: Names = ()
    requested: Names = ()  # those of the carried that a model reads, perhaps in place of text
    optional: Names = ()  # those of the requested that are all null if no input has them
    named: Names = ()  # by the user, so a table without one is a mistake
    everything: bool = False  # read the other columns too
    found_separator: str | None = None  # of tags, if a fit has settled it; see `TagStats`

    @classmethod
    def of_text(cls, settings: InputSettings) -> "Columns":
        named = tuple(settings.text_column)
        return cls(tuple((name,) for name in named), named=named) if named else cls()

    @classmethod
    def of_pages(
        cls, settings: PageSettings, columns: Sequence[str] = (), optional: Sequence[str] = ()
    ) -> "Columns":
        text = cls.of_text(settings)
        roles = {"id": ID, "tags": TAGS, "label": LABEL + LABELS}
        roles |= {"url": URL, "language": LANGUAGE_CODE, "user": USER, "captured": CRAWLED}
        if settings.id_column:
            roles["captured"] += DATED
        given = {"id": settings.id_column, "tags": settings.tags_column}
        named = list(text.named)
        for role, name in (given | {"label": settings.label_column}).items():
            if name:
                roles[role] = () if name == "none" else (name,)
                named += roles[role] if f"{role}_column" in settings.model_fields_set else ()
        requested = _beyond_pages([*columns, *optional])
        carried = _beyond_pages([*kept_columns(settings), *requested])
        spare = tuple(name for name in optional if name not in (*settings.keep, *columns))
        return cls(text.text, roles, carried, requested, spare, tuple(named))

    @classmethod
    def of_tags(cls, settings: PageSettings) -> "Columns":
        """Return the columns of a tag file. `id` comes last, as it may only number the rows."""
        named = () if settings.id_column in (None, "none", *OWN_ID) else (str(settings.id_column),)
        ids = (*named, *URL, *PAGE_ID, *OWN_ID)
        return cls((), {"id": ids, "tags": TAGS, "user": USER, "count": COUNT})

    @property
    def required(self) -> Names:
        """The carried columns that some input must have."""
        return tuple(name for name in self.carried if name not in self.optional)

    @cached_property
    def _known(self) -> set[str]:
        groups = (*self.text, *self.roles.values(), *map(sources_of, self.carried))
        names = {name for group in groups for name in group}
        return {canonical(form) for name in names for form in (name, name.split(".")[0])}

    def knows(self, name: str) -> bool:
        return canonical(name) in self._known or heading_of(name) in self._known

    def has_role(self, name: str) -> bool:
        return any(canonical(name) in map(canonical, names) for names in self.roles.values())

    def wants(self, name: str) -> bool:
        return self.everything or self.knows(name)

    def lacking(self, names: Iterable[str], every_named: bool = True) -> str | None:
        """Name the column that a table with these columns lacks, or return None if it is readable.

        One JSON record need not have `every_named` column, since it may leave out an empty one.
        """
        present = set(map(canonical, names))

        def has(group: Iterable[str]) -> bool:
            return any({canonical(n), canonical(n.split(".")[0])} & present for n in group)

        if every_named and (absent := [name for name in self.named if not has(sources_of(name))]):
            return f"column named {absent[0]!r}"
        if self.text:
            return None if any(map(has, (*self.text, self.requested))) else "text column"
        if not has(self.roles["id"]):
            return "url or id column"
        return None if has(self.roles["tags"]) or not every_named else "tag column"

    def describe_lack(self, names: Sequence[str]) -> str | None:
        """Return the error message that follows such a table's name, or None if it is readable."""
        lacking = self.lacking(names)
        if not lacking:
            return None
        found = ", ".join(repr(name[:40]) for name in names[:30]) or "none"
        remedies = {
            "text column": "Name it with --text-column; the first row must name the columns.",
            "url or id column": "Call it url or id.",
            "tag column": "Call it tag or tags.",
        }
        remedy = remedies.get(lacking, "Check the spelling.")
        return f"has no {lacking}. Its columns are: {found}. {remedy}"


@stored
class ColumnRoles:
    """What a model remembers of how its input was read, so that new input is read alike."""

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
        of_fit = {name: value for name, value in self.settings.items() if name not in typed}
        ids = of_fit.pop("id_column", None)
        # Only what was typed counts as set: new pages may lack the fit's column of tags.
        settings = PageSettings.model_construct(typed, **dict(given) | of_fit)
        columns = Columns.of_pages(settings, self.required, self.optional)
        # The fit's id column tells a page's site. As a mere first guess, it costs no rows.
        roles = columns.roles | ({"id": (ids, *columns.roles["id"])} if ids else {})
        return settings, replace(columns, roles=roles, found_separator=self.found_separator)


def find(table: pa.RecordBatch, names: Iterable[str]) -> list[tuple[str, pa.Array]]:
    """Return (name as spelt, column) for each match of `names`; `meta.url` looks in `meta`."""
    present = list(zip(table.schema.names, table.columns, strict=True))
    found = []
    for asked in names:
        outer, _, inner = (name := canonical(asked)).partition(".")
        for spelt, column in sorted(present, key=lambda column: column[0] != asked):
            if name in (canonical(spelt), heading_of(spelt)):
                found.append((spelt, column))
            elif canonical(spelt) == outer:
                fields = find(_fields_of(column, inner), [inner])
                found += [(f"{spelt}.{field}", cells) for field, cells in fields]
    return found


def sources_of(carried: str) -> Names:
    """Return the input columns that may fill a carried one, such as `id` for `input_id`."""
    plain = carried.removeprefix(KEPT_PREFIX)
    return (carried, plain) if plain in PAGE_COLUMNS else (carried,)


def _fields_of(column: pa.Array, path: str) -> pa.RecordBatch:
    """Return a column of records as a table, with at least the fields at which `path` starts."""
    if pa.types.is_struct(column.type):
        return pa.RecordBatch.from_struct_array(column)
    values = values_of(column) if column.type == MIXED else []
    rows = [value if isinstance(value, dict) else {} for value in values]
    names = {name: None for row in rows for name in row if path.startswith(canonical(name))}
    return pa.record_batch({name: column_of([row.get(name) for row in rows]) for name in names})


def _beyond_pages(names: Iterable[str]) -> Names:
    return tuple(dict.fromkeys(name for name in names if name not in PAGE_COLUMNS))
