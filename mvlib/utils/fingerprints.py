"""Short hashes that tell whether a value is the same as before."""

import hashlib
import json
from typing import Any

N_DIGITS = 24


def fingerprint(*parts: Any) -> str:
    """Return a hexadecimal hash of any values that JSON can hold."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:N_DIGITS]
