"""Adding questions to a file of examples, which the user may have saved in a way of their own."""

import codecs
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from carclust.errors import InputError
from carclust.features.parse.headers import Headers
from carclust.features.parse.numbers.decimal_mark import usual_mark, weigh
from carclust.features.plan import Plan
from carclust.files import replacing, writing
from carclust.observer import Observer
from carclust.pipeline.examples.reading import ANSWER, ROW, all_cells, open_examples
from carclust.store.editable import back_up
from carclust.tables.cells import as_text, flat
from carclust.tables.headers import header_key
from carclust.tables.read.delimited import DelimitedTable
from carclust.tables.table import LinedTable
from carclust.tables.write.csv import csv_lines
from carclust.tables.write.output import open_output

_NUMERAL = r"^-?[\d.,]+$"
_OTHER_MARKS = str.maketrans(".,", ",.")


@dataclass(frozen=True)
class ExamplesFile:
    """What a file holds already."""

    path: Path
    cells: pa.Table | None = None
    text: DelimitedTable | None = None  # if rows can simply follow its last line
    has_extras: bool = False  # titles or other sheets, which writing it again would lose

    @classmethod
    def read(cls, path: Path, columns: list[str], log: Observer) -> "ExamplesFile":
        if not path.is_file() or not path.stat().st_size:
            return cls(path)
        with open_examples(path, columns, log) as table:
            headers, cells = Headers(table.columns), all_cells(table)
            if not headers.find(ANSWER):
                raise InputError(
                    f"{path} exists, and has no column {ANSWER!r}. Give -o another name."
                )
            plain = path.suffix.lower() != ".gz" and headers.find(ROW)
            text = table if plain and isinstance(table, DelimitedTable) else None
            titled = isinstance(table, LinedTable) and (table.line_numbers()[:1] > 2).any()
        return cls(path, cells, text, bool(titled) or _has_other_sheets(path))

    def add(self, new: pa.Table, plan: Plan, log: Observer) -> None:
        """Put these rows under the earlier ones."""
        if self.cells is None:
            return _write(self.path, new)
        if not len(new):
            return None
        spelling = {header_key(name): name for name in self.cells.column_names}
        new = new.rename_columns([spelling.get(header_key(n), n) for n in new.column_names])
        new = _with_their_marks(new, self.cells, plan)
        if self.text:
            return _continue(self.path, self.text, new)
        if self.has_extras:
            log.warn(back_up(self.path))
        return _write(self.path, _stacked(self.cells, new))


def _has_other_sheets(path: Path) -> bool:
    if path.suffix.lower() != ".xlsx":
        return False
    from python_calamine import CalamineWorkbook

    with CalamineWorkbook.from_path(path) as workbook:
        return len(workbook.sheet_names) > 1


def _with_their_marks(new: pa.Table, earlier: pa.Table, plan: Plan) -> pa.Table:
    """The new numbers with the earlier ones' decimal mark, since a column is read in one way."""
    headers = Headers(new.column_names)
    marks = {
        name: column.decimal
        for column in plan.columns
        if (column.role == "number" or column.bins)
        and not (column.date or column.part)
        and (name := headers.find_input(column.origin))
        and name in earlier.column_names
    }
    evidence = {name: weigh(as_text(flat(earlier[name]))) for name in marks}
    for name, fitted in marks.items():
        cells = as_text(flat(new[name]))
        own = (weigh(cells).verdict or fitted) if new[name].type == pa.string() else "."
        bare = pc.match_substring_regex(cells, _NUMERAL).true_count
        wanted = evidence[name].verdict or (usual_mark(evidence.values()) if bare else own)
        if wanted not in (own, None):
            swapped = [cell.translate(_OTHER_MARKS) for cell in cells.to_pylist()]
            new = new.set_column(new.column_names.index(name), name, pa.array(swapped))
    return new


def _continue(path: Path, table: DelimitedTable, new: pa.Table) -> None:
    """Keep the file's lines and delimiter. Text in a code page becomes UTF-8 that Excel knows."""
    old, blank = table.utf8(), pa.array([""] * len(new))
    columns = [flat(new[n]) if n in new.column_names else blank for n in table.columns]
    lines = csv_lines([blank] * table.span.start + columns, table.delimiter).to_pybytes()
    if old.endswith(b"\r\n") and lines.count(b"\n") == len(new):
        lines = lines.replace(b"\n", b"\r\n")
    with replacing(path) as draft, writing(path):
        raw = path.read_bytes()
        bom = b"" if raw.rstrip() == old.rstrip() else codecs.BOM_UTF8
        draft.write_bytes(bom + old + b"\n" * (not old.endswith((b"\n", b"\r"))) + lines)


def _stacked(earlier: pa.Table, new: pa.Table) -> pa.Table:
    """One table, whose columns keep their order and the user's notes."""
    shared = set(earlier.column_names) & set(new.column_names)
    unlike = [name for name in shared if earlier[name].type != new[name].type]
    parts = []
    for part in (earlier, new):
        for name in unlike:
            part = part.set_column(part.column_names.index(name), name, as_text(flat(part[name])))
        parts.append(part)
    return pa.concat_tables(parts, promote_options="permissive")


def _write(path: Path, cells: pa.Table) -> None:
    with open_output(path) as output:
        output.write(pa.record_batch(list(map(flat, cells.columns)), schema=cells.schema))
