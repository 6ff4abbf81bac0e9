"""The pretrained sentence model that reads titles during a fit. It runs on this machine."""

from concurrent.futures import Future
from pathlib import Path
from threading import Thread
from typing import Any

import numpy as np

from carclust.arrays import Floats
from carclust.errors import InputError
from carclust.observer import Observer

DEFAULT = "Xenova/all-MiniLM-L6-v2"
GRAPHS = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
TOKENIZER = "tokenizer.json"
MAX_TOKENS = 48  # of one text: a product is named at its start
BATCH_TOKENS = 1024
PATIENCE = 5.0  # seconds that the hub has to answer


class LanguageModel:
    """An ONNX sentence encoder with its tokenizer."""

    def __init__(self, name: str, graph: Path, tokenizer: Path) -> None:
        from tokenizers import Tokenizer, Truncation

        self.name, self._graph = name, graph
        loaded = Tokenizer.from_file(str(tokenizer))
        loaded.padding, loaded.truncation = None, Truncation(max_length=MAX_TOKENS)
        self._tokenizer = loaded.compile()

    def pieces(self, texts: list[str]) -> list[list[int]]:
        """The tokens that the model reads of each text."""
        starts = [text[: 20 * MAX_TOKENS] for text in texts]
        return [list(encoding.ids) for encoding in self._tokenizer.encode_batch(starts)]

    def wordlike_share(self, pieces: list[list[int]]) -> float:
        """The share of tokens with two letters or more. Unknown scripts and codes have few."""
        ids, counts = np.unique([i for row in pieces for i in row[1:-1]], return_counts=True)
        spelt = self._tokenizer.decode_tokens(ids.astype(int).tolist())
        wordlike = [token[0] not in "[<" and sum(map(str.isalpha, token)) > 1 for token in spelt]
        return float(counts @ wordlike / max(counts.sum(), 1))

    def embed(self, pieces: list[list[int]], observer: Observer) -> Floats:
        """Each text's mean token vector, at length 1. A batch has one length, so none is padded."""
        import onnxruntime
        from threadpoolctl import threadpool_info

        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3
        options.intra_op_num_threads = min(pool["num_threads"] for pool in threadpool_info())
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        session = onnxruntime.InferenceSession(self._graph, options, ["CPUExecutionProvider"])
        wanted = [given.name for given in session.get_inputs()]
        lengths = np.array([len(row) for row in pieces])
        vectors: dict[int, Floats] = {}
        for length in np.unique(lengths):
            rows = np.flatnonzero(lengths == length)
            for batch in np.array_split(rows, -(-len(rows) * length // BATCH_TOKENS)):
                ids = np.array([pieces[row] for row in batch], np.int64)
                inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids)}
                feed = {name: inputs.get(name, np.zeros_like(ids)) for name in wanted}
                output = session.run(None, feed)[0]
                vectors.update(
                    zip(batch, output.mean(1) if output.ndim == 3 else output, strict=True)
                )
                observer.progress("reading text", len(vectors), len(pieces))
        means = np.array([vectors[row] for row in range(len(pieces))])
        unit: Floats = means / np.linalg.norm(means, axis=1, keepdims=True)
        return unit


def load_language_model(choice: str | None, observer: Observer) -> LanguageModel | None:
    """The model that `--language-model` names; None for "none", or if the hub cannot give it."""
    name = choice or DEFAULT
    if name.lower() == "none":
        return None
    folder = Path(name).expanduser()
    if folder.exists() or name.startswith((".", "/", "~")) or name.count("/") > 1:
        return _opened(folder.resolve().name, *_in_folder(folder))
    name = name if "/" in name else f"{DEFAULT.partition('/')[0]}/{name}"
    try:
        return _opened(name, *(_cached(name) or _downloaded(name, observer)))
    except Exception as fault:  # the hub, its HTTP client and the disk each raise their own
        reason = str(fault).strip().partition("\n")[0][:120] or type(fault).__name__
        observer.warn(
            f"Cannot get the language model {name} ({reason}), so text is compared by its words "
            "alone (TF-IDF). Give --language-model a folder that holds the model, or 'none'."
        )
        return None


def _opened(name: str, graph: Path, tokenizer: Path) -> LanguageModel:
    try:
        return LanguageModel(name, graph, tokenizer)
    except Exception as fault:  # tokenizers raises the base class
        raise InputError(f"Cannot read {tokenizer}: {fault}.") from None


def _in_folder(folder: Path) -> tuple[Path, Path]:
    graph = next((folder / file for file in GRAPHS if (folder / file).is_file()), None)
    if graph is None or not (folder / TOKENIZER).is_file():
        raise InputError(
            f"{folder} is no language model: the folder needs {TOKENIZER}, and model.onnx in it or "
            "in its onnx folder."
        )
    return graph, folder / TOKENIZER


def _cached(name: str) -> tuple[Path, Path] | None:
    from huggingface_hub import try_to_load_from_cache

    tokenizer, *graphs = (try_to_load_from_cache(name, file) for file in (TOKENIZER, *GRAPHS))
    graph = next((path for path in graphs if isinstance(path, str)), None)
    return (Path(graph), Path(tokenizer)) if graph and isinstance(tokenizer, str) else None


def _downloaded(name: str, observer: Observer) -> tuple[Path, Path]:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.utils import tqdm

    class Progress(tqdm):
        def __init__(self, *args: Any, **options: Any) -> None:
            super().__init__(*args, **options | {"disable": True})

        def update(self, n: float | None = 1) -> None:
            self.n += n or 0
            observer.progress("downloading", int(self.n), self.total)

    graph = _graph_on_hub(name)
    observer.note(f"Downloading the language model {name}, once. No row leaves this machine.")
    files = (hf_hub_download(name, file, tqdm_class=Progress) for file in (graph, TOKENIZER))
    return Path(next(files)), Path(next(files))


def _graph_on_hub(name: str) -> str:
    """Ask from a thread: the client's own retries would hold a nightly job up for minutes."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url
    from huggingface_hub.errors import EntryNotFoundError

    answer: Future[str] = Future()

    def ask() -> None:
        for file in GRAPHS:
            try:
                get_hf_file_metadata(hf_hub_url(name, file), timeout=PATIENCE)
                return answer.set_result(file)
            except EntryNotFoundError:
                continue
            except Exception as fault:
                return answer.set_exception(fault)
        return answer.set_exception(FileNotFoundError("it has no ONNX graph"))

    Thread(target=ask, daemon=True).start()
    return answer.result(PATIENCE)
