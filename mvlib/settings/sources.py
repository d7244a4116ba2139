"""Settings for the files that a command reads, and for its export."""

import codecs
import io
import unicodedata
from typing import Literal

from pydantic import field_validator
from pydantic_core import PydanticCustomError

from mvlib.settings.base import Settings, setting

FormatName = Literal["parquet", "json", "csv", "workbook", "arrow", "text", "html", "warc", "wacz"]


def clean_tag(tag: str) -> str | None:
    """Return the one spelling of a tag, in the input and in settings alike."""
    return unicodedata.normalize("NFC", " ".join(tag.lower().split())).removeprefix("#") or None


class InputSettings(Settings):
    """Input"""

    paths: list[str] = setting(
        help="Files, folders, globs, URIs or an earlier result.", metavar="INPUT", positional=True
    )
    format: FormatName | None = setting(
        None, help="Read every file in this format, whatever its name.", metavar="NAME"
    )
    encoding: str | None = setting(
        None, help="Encoding of INPUT's tables and plain text; detected if unset.", metavar="NAME"
    )
    text_column: list[str] = setting(
        [], help="Columns to join as the text; title and body if unset.", metavar="COLUMN"
    )
    lines: bool = setting(False, help="Each line of a plain text file is a page.")
    all_text: bool = setting(False, help="Keep all of an HTML page's text, menus and footers too.")
    crawl_prefix: str | None = setting(
        None, help="Folder or URI under which the files of a *.paths.gz listing lie.", metavar="DIR"
    )
    skip_bad: int = setting(
        0, help="Skip up to this many damaged files and rows, and list them in `rejected`.", ge=0
    )

    @field_validator("encoding")
    @classmethod
    def _is_an_encoding(cls, name: str | None) -> str | None:
        try:
            io.TextIOWrapper(io.BytesIO(), name or "utf-8")  # refuses codecs such as hex
            return name and codecs.lookup(name).name
        except LookupError:
            raise PydanticCustomError("encoding", "an encoding, such as cp1252") from None


class PageSettings(InputSettings):
    """Input"""

    id_column: str | None = setting(
        None,
        help="Column that identifies a page, of which one row is kept; `none` numbers the rows.",
        metavar="COLUMN",
    )
    tags_column: str | None = setting(
        None, help="Column of tags; `none` ignores the input's own tags.", metavar="COLUMN"
    )
    label_column: str | None = setting(
        None, help="Column of known classes, for scoring; `folder` for files.", metavar="COLUMN"
    )
    tag_separator: str | None = setting(
        None, help="What separates tags within one cell; found if unset.", metavar="TEXT"
    )
    tags: list[str] = setting(
        [], help="Tables of (url or id, tag), or bookmark exports, to join.", metavar="FILE"
    )
    keep: list[str] = setting(
        [], help="Input columns to carry through to the per-page tables.", metavar="COLUMN"
    )

    @field_validator("keep")
    @classmethod
    def _split_at_commas(cls, lists: list[str]) -> list[str]:
        names = (name.strip() for names in lists for name in names.split(","))
        return list(dict.fromkeys(filter(None, names)))


class ApplySettings(Settings):
    """Model"""

    model: str = setting(
        help="A result folder, a stage of `mvlib run`, or a model saved from Python or Spark.",
        metavar="MODEL",
        positional=True,
    )


class ExportSettings(Settings):
    """Export"""

    export: str | None = setting(
        None, help="Also write the input's rows, with their results, as CSV.", metavar="FILE.csv"
    )
