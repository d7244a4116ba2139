"""Short names for "the same as before"."""

import hashlib
import json
from typing import Any

N_DIGITS = 24


def fingerprint(*parts: Any) -> str:
    """Of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:N_DIGITS]
