"""Files on a local disk, on HDFS, in an object store or on a web server, behind one interface."""

from mvlib.storage.location import Location
from mvlib.storage.store import AccessDenied, FileInfo, StoreError
from mvlib.storage.uris import is_uri, redacted, split_options

__all__ = [
    "AccessDenied",
    "FileInfo",
    "Location",
    "StoreError",
    "is_uri",
    "redacted",
    "split_options",
]
