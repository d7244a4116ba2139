"""Which of a table's columns play which part."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

import pyarrow as pa

from mvlib.errors import MvlibError
from mvlib.settings.corpus import InputSettings, PageSettings

Names = tuple[str, ...]


def _names(spaced: str) -> Names:
    return tuple(spaced.split())


# In order of preference: a row takes its value from the first of these columns that has one.
URL = _names("url uri href link page_url")
ID = ("id", "_id", *_names("doc_id docid document_id page_id"), *URL)
TITLE = _names("title subject headline")
BODY = _names(
    "text content body full_text raw_content contents article document selftext abstract "
    "description extended summary message review review_text comment tweet sentence excerpt "
    "note notes"
)
SINGLE_TAG = _names("tag keyword")
TAGS = (*_names("tags keywords hashtags tag_list"), *SINGLE_TAG)
LABEL = _names("label category class topic")
LABELS = _names("labels categories")
USER = _names("user user_id userid username user_name")
COUNT = _names("count tag_count n freq frequency users")
CAPTURED = _names(
    "warc_date crawl_date crawled_at fetched_at fetch_time updated_at updated last_modified "
    "modified timestamp date time"
)
PAGE_COLUMNS = ["id", "text", "tags", "label", "labels"]


@lru_cache(maxsize=4096)
def canonical(name: str) -> str:
    """`Doc ID`, `doc-id` and ` DOC_ID` are one name."""
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


@dataclass(frozen=True)
class Columns:
    """What to look for in each table.

    `text` is joined from several slots, and each slot and role lists the names it may have.
    """

    text: tuple[Names, ...] = (TITLE, BODY)
    roles: dict[str, Names] = field(default_factory=dict)
    carried: Names = ()
    named: Names = ()  # by the user, so a table without one is a mistake
    everything: bool = False  # read the other columns too

    @classmethod
    def of_text(cls, settings: InputSettings) -> "Columns":
        named = tuple(settings.text_column)
        return cls(tuple((name,) for name in named), named=named) if named else cls()

    @classmethod
    def of_pages(cls, settings: PageSettings, requested: Sequence[str] = ()) -> "Columns":
        text = cls.of_text(settings)
        roles = {"id": ID, "tags": TAGS, "label": LABEL + LABELS}
        roles |= {"url": URL, "user": USER, "captured": CAPTURED}
        given = {"id": settings.id_column, "tags": settings.tags_column}
        named = list(text.named)
        for role, name in (given | {"label": settings.label_column}).items():
            if name:
                roles[role] = () if name == "none" else (name,)
                named += roles[role]
        carried = [name for name in (*settings.keep, *requested) if name not in PAGE_COLUMNS]
        return cls(text.text, roles, tuple(dict.fromkeys(carried)), tuple(named))

    @classmethod
    def of_tags(cls) -> "Columns":
        return cls((), {"id": URL + ID, "tags": TAGS, "user": USER, "count": COUNT})

    @cached_property
    def _known(self) -> set[str]:
        groups = (*self.text, *self.roles.values(), self.carried)
        names = {name for group in groups for name in group}
        return {canonical(form) for name in names for form in (name, name.split(".")[0])}

    def knows(self, name: str) -> bool:
        return canonical(name) in self._known

    def wants(self, name: str) -> bool:
        return self.everything or self.knows(name)

    def lacking(self, names: Iterable[str], every_named: bool = True) -> str | None:
        """What a table with these columns would need in order to be read; None if nothing.

        One JSON record need not have `every_named` column, since it may leave out an empty one.
        """
        present = set(map(canonical, names))

        def has(group: Iterable[str]) -> bool:
            return any({canonical(n), canonical(n.split(".")[0])} & present for n in group)

        if every_named and (absent := [name for name in self.named if not has([name])]):
            return f"column named {absent[0]!r}"
        if self.text:
            return None if any(map(has, self.text)) else "text column"
        if not has(self.roles["id"]):
            return "url or id column"
        return None if has(self.roles["tags"]) or not every_named else "tag column"

    def check(self, source: object, names: Sequence[str]) -> None:
        if lacking := self.lacking(names):
            found = ", ".join(repr(name[:40]) for name in names[:30]) or "none"
            remedies = {
                "text column": "Name it with --text-column; the first row must name the columns.",
                "url or id column": "Call it url or id.",
                "tag column": "Call it tag or tags.",
            }
            remedy = remedies.get(lacking, "Check the spelling.")
            raise MvlibError(f"{source} has no {lacking}. Its columns are: {found}. {remedy}")


def find(table: pa.RecordBatch, names: Iterable[str]) -> list[tuple[str, pa.Array]]:
    """(name, column) for those of `names` that the table has; `meta.url` looks inside `meta`."""
    present = list(zip(map(canonical, table.schema.names), table.columns, strict=True))
    found = []
    for name in map(canonical, names):
        outer, _, inner = name.partition(".")
        for other, column in present:
            if other == name:
                found.append((name, column))
            elif other == outer and pa.types.is_struct(column.type):
                found += find(pa.RecordBatch.from_struct_array(column), [inner])
    return found
