"""What the extension of a file's name promises."""

from collections.abc import Sequence
from pathlib import Path

from carclust.errors import UsageError

PARQUET_EXTENSIONS = (".parquet", ".pq", ".parq")
TABLE_FORMATS = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".parquet", ".xlsx")
REPORT_FORMATS = (".html", ".htm", ".xlsx")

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


def refuse_other_format(path: str | Path | None, written: Sequence[str]) -> None:
    """Refuse a name whose extension belongs to a well-known format that is not `written`."""
    name = Path(str(path or "").lower())
    zipped = name.suffix == ".gz" and any(extension.endswith(".gz") for extension in written)
    extension = Path(name.stem).suffix if zipped else name.suffix
    extension = _SYNONYMS.get(extension, extension)
    if extension in _EXTENSIONS and extension + ".gz" * zipped not in written:
        choices = " or ".join(filter(None, [", ".join(written[:-1]), written[-1]]))
        raise UsageError(f"Cannot write {path} in that format. End its name in {choices}.")
