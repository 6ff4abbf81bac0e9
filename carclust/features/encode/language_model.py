"""The pretrained sentence model that reads titles during a fit. It runs on this machine."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from carclust.arrays import Floats, Ints
from carclust.errors import InputError
from carclust.features.encode.hub import GRAPHS, TOKENIZER, cached, downloaded
from carclust.observer import Observer
from carclust.onnx_session import onnx_session

DEFAULT = "Xenova/all-MiniLM-L6-v2"
DEFAULT_SOURCE = "sentence-transformers/all-MiniLM-L6-v2"  # the model that DEFAULT is exported from
MAX_TOKENS = 48  # of one text: a product is named at its start
BATCH_TOKENS = 1024


class LanguageModel:
    """An ONNX sentence encoder with its tokenizer."""

    def __init__(self, name: str, graph: Path, tokenizer: Path, threads: int | None) -> None:
        from joblib import cpu_count
        from tokenizers import Tokenizer, Truncation

        self.name, self._graph = name, graph
        with _blaming(tokenizer):
            loaded = Tokenizer.from_file(str(tokenizer))
            loaded.padding, loaded.truncation = None, Truncation(max_length=MAX_TOKENS)
            self._tokenizer = loaded.compile()
        with _blaming(graph):
            self._session = onnx_session(graph, min(threads or cpu_count(), cpu_count()))
        self._vectors(np.array(self.pieces(["a chair"])))

    def pieces(self, texts: list[str]) -> list[list[int]]:
        """The tokens that the model reads of each text."""
        return [list(self._tokenizer.encode(text[: 20 * MAX_TOKENS]).ids) or [0] for text in texts]

    def wordlike_share(self, pieces: list[list[int]]) -> float:
        """The share of tokens with two letters or more. Unknown scripts and codes have few."""
        ids, counts = np.unique([i for row in pieces for i in row[1:-1]], return_counts=True)
        spelt = self._tokenizer.decode_tokens(ids.astype(int).tolist())
        wordlike = [token[0] not in "[<" and sum(map(str.isalpha, token)) > 1 for token in spelt]
        return float(counts @ wordlike / max(counts.sum(), 1))

    def embed(self, pieces: list[list[int]], observer: Observer) -> Floats:
        """Each text's mean token vector, at length 1. A batch has one length, so none is padded."""
        lengths = np.array([len(row) for row in pieces])
        vectors: dict[int, Floats] = {}
        for length in np.unique(lengths):
            rows = np.flatnonzero(lengths == length)
            for batch in np.array_split(rows, -(-len(rows) * length // BATCH_TOKENS)):
                found = self._vectors(np.array([pieces[row] for row in batch]))
                vectors.update(zip(batch, found, strict=True))
                observer.progress("reading text", len(vectors), len(pieces))
        means = np.array([vectors[row] for row in range(len(pieces))])
        unit: Floats = means / np.linalg.norm(means, axis=1, keepdims=True).clip(1e-12)
        return unit

    def _vectors(self, ids: Ints) -> Floats:
        ids = ids.astype(np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids)}
        wanted = (given.name for given in self._session.get_inputs())
        feed = {name: inputs.get(name, np.zeros_like(ids)) for name in wanted}
        with _blaming(self._graph):
            output = self._session.run(None, feed)[0]
            vectors: Floats = output.mean(1) if output.ndim == 3 else output
            if vectors.ndim != 2 or len(vectors) != len(ids) or not np.isfinite(vectors).all():
                raise ValueError("it gives no vector for each text")
        return vectors


def load_language_model(
    choice: str | None, threads: int | None, observer: Observer
) -> LanguageModel | str:
    """The model that `--language-model` names, or else the reason why there is none."""
    name = choice or DEFAULT
    if name.lower() == "none":
        return "the language model is switched off"
    folder = Path(name).expanduser()
    is_path = name.startswith((".", "/", "~")) or name.count("/") > 1 or name.endswith("/")
    if is_path or folder.exists():
        graph, tokenizer = _in_folder(folder)
        return LanguageModel(folder.resolve().name, graph, tokenizer, threads)
    name = name if "/" in name else f"{DEFAULT.partition('/')[0]}/{name}"
    name = DEFAULT if name == DEFAULT_SOURCE else name
    try:
        graph, tokenizer = cached(name) or downloaded(name, observer)
        return LanguageModel(name, graph, tokenizer, threads)
    except Exception as fault:  # the hub, its HTTP client and the disk each raise their own
        observer.warn(
            f"Cannot get the language model {name} ({_first_line(fault)}), so text is compared by "
            "its words alone (TF-IDF). Give --language-model a folder that holds the model, or "
            "'none'."
        )
        return f"the language model {name} was unavailable"


def _in_folder(folder: Path) -> tuple[Path, Path]:
    graph = next((folder / file for file in GRAPHS if (folder / file).is_file()), None)
    if graph is None or not (folder / TOKENIZER).is_file():
        raise InputError(
            f"{folder} is no language model: the folder needs {TOKENIZER}, and model.onnx in it or "
            "in its onnx folder."
        )
    return graph, folder / TOKENIZER


@contextmanager
def _blaming(file: Path) -> Iterator[None]:
    try:
        yield
    except Exception as fault:  # both libraries raise the base class
        raise InputError(
            f"Cannot use {file} as part of a sentence model: {_first_line(fault)}. Replace the "
            "file, or give --language-model none."
        ) from None


def _first_line(fault: Exception) -> str:
    return str(fault).strip().partition("\n")[0][:300].rstrip(".") or type(fault).__name__
