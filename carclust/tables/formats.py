"""What the extension of a file's name promises."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from carclust.errors import UsageError

PARQUET_MAGIC = b"PAR1"
PARQUET_EXTENSIONS = (".parquet", ".pq", ".parq")
TABLE_FORMATS = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".parquet", ".xlsx")
REPORT_FORMATS = (".html", ".htm", ".xlsx")

_COMPRESSED = re.compile(r"\.(gz|zst|zstd|bz2|xz|zip)$", re.IGNORECASE)
_READ = (*PARQUET_EXTENSIONS, ".csv", ".tsv", ".tab", ".jsonl", ".ndjson", ".xlsx", ".xls", ".ods")
_SYNONYMS = {".tab": ".tsv", **dict.fromkeys(PARQUET_EXTENSIONS, ".parquet")}
_WELL_KNOWN = {
    "tables": "csv tsv psv parquet xlsx xls xlsm xlsb xltx ods fods numbers gsheet feather arrow "
    "arrows ipc orc avro lance dbf sav zsav por dta sas7bdat xpt rds rda rdata mat arff hyper qvd",
    "databases": "sqlite sqlite3 db db3 duckdb ddb mdb accdb sql",
    "serialised": "json jsonl ndjson geojson bson msgpack xml yaml yml toml ini pkl pickle joblib "
    "npy npz h5 hdf hdf5 nc pb onnx ckpt pt safetensors",
    "documents": "html htm xhtml mhtml pdf ps eps doc docx odt rtf pages md markdown rst tex epub "
    "ppt pptx odp key ipynb pbix twb twbx",
    "pictures": "png jpg jpeg gif svg webp bmp tif tiff",
    "archives": "gz gzip zip tar tgz bz2 xz lzma zst zstd lz4 br snappy 7z rar",
    "programs": "py js r sh exe",
}
_EXTENSIONS = {f".{name}" for names in _WELL_KNOWN.values() for name in names.split()}


def uncompressed(name: str) -> str:
    """A file's name without the extension of any compression."""
    return _COMPRESSED.sub("", name)


def names_a_table(name: str) -> bool:
    """Whether a file's extension is one that only tables have."""
    return uncompressed(name).lower().endswith(_READ)


def is_parquet(path: Path) -> bool:
    """Go by the name, or by the first bytes where it says nothing, as with Hive's 000000_0."""
    if path.suffix in ("", ".snappy") and path.is_file():
        with suppress(OSError), path.open("rb") as file:
            return file.read(len(PARQUET_MAGIC)) == PARQUET_MAGIC
    return path.suffix.lower() in PARQUET_EXTENSIONS


def refuse_other_format(path: str | Path | None, written: Sequence[str]) -> None:
    """Refuse a name whose extension belongs to a well-known format that is not `written`."""
    name = Path(str(path or "").lower())
    zipped = name.suffix == ".gz" and any(extension.endswith(".gz") for extension in written)
    extension = Path(name.stem).suffix if zipped else name.suffix
    extension = _SYNONYMS.get(extension, extension)
    if extension in _EXTENSIONS and extension + ".gz" * zipped not in written:
        choices = " or ".join(filter(None, [", ".join(written[:-1]), written[-1]]))
        raise UsageError(f"Cannot write {path} in that format. End its name in {choices}.")
