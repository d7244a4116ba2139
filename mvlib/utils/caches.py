"""Private cache folders, and fingerprints to key caches by."""

import contextlib
import hashlib
import json
import os
import stat
from pathlib import Path
from typing import Any

N_DIGITS = 24


def private_cache(name: str) -> Path | None:
    """Return a private folder in the user's lasting cache, else in Spark's scratch, else None."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    scratch = os.environ.get("SPARK_LOCAL_DIRS", "").split(",")[0]
    for parent in map(Path, filter(os.path.isabs, [home, scratch])):
        with contextlib.suppress(OSError):
            parent.mkdir(mode=0o700, exist_ok=True)
            if _is_private(parent):
                (folder := parent / f"mvlib-{name}").mkdir(mode=0o700, exist_ok=True)
                if _is_private(folder):
                    return folder
    return None


def _is_private(folder: Path) -> bool:
    """Return whether we own a folder and strangers cannot write to it, and so plant code there."""
    status = folder.stat()
    return status.st_uid == os.getuid() and not status.st_mode & stat.S_IWOTH


def fingerprint(*parts: Any) -> str:
    """Return a hexadecimal hash of any values that JSON can hold."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:N_DIGITS]
