"""The parsed sample to and from the bytes of an Arrow file."""

import pandas as pd
import pyarrow as pa

from carclust.features.parse.rows import Parsed

_VALUE, _UNREADABLE = "value ", "unreadable "


def to_arrow(sample: Parsed) -> bytes:
    """The file that holds the sample. Prefixes keep its parts from clashing with column names."""
    columns = {_VALUE + str(name): column.array for name, column in sample.values.items()}
    columns |= {_UNREADABLE + name: cells for name, cells in sample.unreadable.items()}
    extras = {"names": sample.names, "label": sample.label}
    columns |= {name: cells.array for name, cells in extras.items() if cells is not None}
    table = pa.table({name: pa.array(cells) for name, cells in columns.items()})
    sink = pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression="lz4")
    with pa.ipc.new_file(sink, table.schema, options=options) as writer:
        writer.write_table(table)
    return bytes(sink.getvalue())


def from_arrow(content: bytes) -> Parsed:
    """The sample in a file."""
    frame: pd.DataFrame = pa.ipc.open_file(content).read_all().to_pandas()

    def part(prefix: str) -> pd.DataFrame:
        columns = frame[[name for name in frame.columns if name.startswith(prefix)]]
        return columns.rename(columns=lambda name: name.removeprefix(prefix))

    unreadable = {str(name): cells.to_numpy() for name, cells in part(_UNREADABLE).items()}
    return Parsed(part(_VALUE), unreadable, frame.get("names"), frame.get("label"))
