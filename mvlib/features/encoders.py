"""Running a pretrained sentence encoder on the driver. No other module imports one."""

import hashlib
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from mvlib import progress
from mvlib.engine.keys import hash_strings
from mvlib.errors import MvlibError
from mvlib.settings.cluster import AUTO, name_of_encoder
from mvlib.utils.matrices import unit_rows
from mvlib.utils.packing import stored

PUBLISHER = "sentence-transformers"
ENGLISH_ENCODER = f"{PUBLISHER}/all-MiniLM-L6-v2"
MULTILINGUAL_ENCODER = f"{PUBLISHER}/paraphrase-multilingual-MiniLM-L12-v2"
TEXTS_PER_CALL = 512


class Encoder(NamedTuple):
    model: Any  # has `encode`, from a list of strings to a vector for each
    name: str
    revision: str | None


@stored
class Encodings:
    """An encoder's vectors of some texts, which a later fit need not compute again."""

    name: str
    revision: str | None
    keys: np.ndarray  # the texts' hashes, sorted
    vectors: np.ndarray  # float16, of length 1
    n_encoded: int  # the others were taken over

    def of(self, texts: pa.Array | pa.ChunkedArray) -> np.ndarray:
        return self.vectors[np.searchsorted(self.keys, hash_strings(texts))].astype(np.float32)

    def summary(self) -> dict[str, Any]:
        """Describe the encoder and its work, for metrics.json."""
        counts = {"texts_encoded": self.n_encoded, "texts_reused": len(self.keys) - self.n_encoded}
        return {"model": self.name, "revision": self.revision} | counts


def check_encoder(choice: Any) -> None:
    """Fail now, and not after the input is read, if the encoder that is asked for cannot be had."""
    if choice == AUTO:
        _require_extra()
    elif isinstance(choice, str):
        _load(choice)


def choose_encoder(choice: Any, is_english: bool) -> Encoder:
    """Return the encoder for a setting's value: AUTO, a hub name, a folder, or an object."""
    if not isinstance(choice, str):
        return Encoder(choice, str(name_of_encoder(choice)), None)
    default = ENGLISH_ENCODER if is_english else MULTILINGUAL_ENCODER
    return _load(default if choice == AUTO else choice)


def encode_texts(encoder: Encoder, texts: pa.Array, earlier: Encodings | None) -> Encodings:
    """Encode each distinct text, unless the same encoder did so `earlier`."""
    keys, firsts = np.unique(hash_strings(texts), return_index=True)
    parts, is_new = {}, np.ones(len(keys), bool)
    source = encoder.name, encoder.revision
    if earlier and encoder.revision and (earlier.name, earlier.revision) == source:
        is_new = ~np.isin(keys, earlier.keys)
        parts["old"] = np.flatnonzero(~is_new), earlier.of(texts.take(firsts[~is_new]))
    if len(new := np.flatnonzero(is_new)):
        parts["new"] = new, _encode(encoder, texts.take(firsts[new]).to_pylist())
    places, vectors = map(np.concatenate, zip(*parts.values(), strict=True))
    ordered = vectors[np.argsort(places)].astype(np.float16)
    return Encodings(*source, keys, ordered, len(new))


def _encode(encoder: Encoder, texts: list[str]) -> np.ndarray:
    progress.log.info("Encoding %s texts and terms with %s", f"{len(texts):,}", encoder.name)
    # Texts of one length need the least padding. Calls of mixed cost keep the progress even.
    order = np.argsort(list(map(len, texts)), kind="stable")
    batches = np.split(order, range(TEXTS_PER_CALL, len(order), TEXTS_PER_CALL))
    batches = [batches[n] for n in np.random.default_rng(0).permutation(len(batches))]
    parts = [_checked(encoder, [texts[n] for n in batch]) for batch in progress.steps(batches)]
    return np.concatenate(parts)[np.argsort(np.concatenate(batches))]


def _checked(encoder: Encoder, texts: list[str]) -> np.ndarray:
    given = encoder.model.encode(texts)
    is_even = len(given) == len(texts) and len({np.shape(vector) for vector in given}) == 1
    vectors = np.asarray(given if is_even else [], np.float32)
    if vectors.ndim != 2 or not np.isfinite(vectors).all():
        raise MvlibError(
            f"The encoder {encoder.name} must give each text equally many finite numbers."
        )
    return unit_rows(vectors)


def _require_extra() -> None:
    if not find_spec("sentence_transformers"):
        raise MvlibError("An encoder needs an extra on the driver: pip install 'mvlib[encoder]'")


@cache
def _load(name: str) -> Encoder:
    if name.startswith("<"):  # from `name_of_encoder`
        raise MvlibError(f"The encoder was an object, {name}, which is not saved. Give it again.")
    _require_extra()
    from sentence_transformers import SentenceTransformer

    folder = Path(name).expanduser()
    source = str(folder) if folder.is_dir() else name if "/" in name else f"{PUBLISHER}/{name}"
    try:
        model = SentenceTransformer(source)
    except (OSError, ValueError) as error:
        reason = str(error).strip().partition("\n")[0].rstrip(".")
        raise MvlibError(
            f"The encoder {name} cannot be loaded: {reason}. Give a model's name on the "
            "Hugging Face hub or, without a network, the folder of a saved one."
        ) from None
    return Encoder(model, source, _digest(folder) if folder.is_dir() else _hub_commit(source))


def _digest(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in filter(Path.is_file, sorted(folder.rglob("[!.]*"))):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:40]


def _hub_commit(name: str) -> str | None:
    """Return the commit that the hub's cache holds, which names the folder of its files."""
    from huggingface_hub import try_to_load_from_cache

    files = (try_to_load_from_cache(name, file) for file in ("modules.json", "config.json"))
    return next((Path(file).parent.name for file in files if isinstance(file, str)), None)
