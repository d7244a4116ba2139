"""URIs as users type them: their parts, and their form without credentials."""

import re
from typing import NamedTuple
from urllib.parse import unquote

WEB_SCHEMES = "https", "http"
# Hadoop and pathlib write a single slash, as in hdfs:/data. A Windows drive matches too.
SCHEME = re.compile(r"([a-zA-Z][a-zA-Z0-9+.-]*):(?=[/\\])")
# "key:secret@". A secret may hold / and @, but in hdfs://host:8020/a@b the colon starts a port.
CREDENTIALS = re.compile(
    r"(?:(?<=s3://)|(?<=s3[an]://)|(?<=://)(?![^\s/:@]*:\d{2,5}/))"
    r"([^\s/:@]*):([^\s@]*(?:@[^\s@/]*)*)@"
)
WEB_TOKEN = re.compile(r"(?i)(https?://)([^\s/:@]+)@")  # a login without a password
SECRET_OPTION = re.compile(
    r"(?i)(?<=[?&])[\w.-]*(key|secret|token|sig|password|credential|auth)[\w.-]*=[^&\s]*&?"
)
# Any other question mark is a wildcard, except on the web.
OPTIONS, QUERY = re.compile(r"\?[\w.-]+=.*"), re.compile(r"\?.*")


class Uri(NamedTuple):
    scheme: str
    login: tuple[str, ...]  # (key, secret), or nothing
    host: str
    path: str  # as typed, without the slashes around it
    query: str

    @classmethod
    def parse(cls, text: str) -> "Uri":
        """Split a URI. Unlike `urlsplit`, keep a `#` in a path and a `/` in a secret."""
        address, options = split_options(text)
        address = WEB_TOKEN.sub(r"\1\2:@", address)
        keys = CREDENTIALS.search(address)
        scheme, _, rest = CREDENTIALS.sub("", address).partition(":")
        host, _, path = rest[2:].partition("/") if rest.startswith("//") else ("", "", rest)
        login = tuple(map(unquote, keys.groups())) if keys else ()
        return cls(scheme.lower(), login, host, path.strip("/"), options.removeprefix("?"))


def is_uri(name: str) -> bool:
    return bool(SCHEME.match(name))


def is_on_web(name: str) -> bool:
    return name.partition(":")[0].lower() in WEB_SCHEMES


def redacted(text: str) -> str:
    """Return the text without the credentials of any URI in it."""
    if "://" not in text:
        return text
    text, n_removed = SECRET_OPTION.subn("", CREDENTIALS.sub("", WEB_TOKEN.sub(r"\1", text)))
    return re.sub(r"[?&](?=\s|$)", "", text) if n_removed else text


def split_options(name: str) -> tuple[str, str]:
    """Return a path or URI, and the URI's "?option=value" tail if it has one."""
    tail = QUERY if is_on_web(name) else OPTIONS
    options = tail.search(name) if is_uri(name) else None
    return (name[: options.start()], options[0]) if options else (name, "")
