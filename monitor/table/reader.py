"""Read a delimited text file or a NumPy archive into named columns."""

import codecs
import csv
import itertools
import sys
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from monitor.records.errors import TxmonError
from monitor.spreadsheet.layout import find_header, find_separator, is_filler, is_total, uses_quotes

MAX_COLUMNS = 2000
MAX_CELLS = 200_000_000
MAX_CELL_LENGTH = 1 << 24
# The layout is judged from this many lines or rows.
HEAD = 200
CHUNK_ROWS = 4096

NumberedRow = tuple[int, list[str]]


@dataclass
class Table:
    """Columns of text or numbers. `lines` gives the line on which each row starts, if any."""

    names: list[str]
    columns: list[NDArray[Any]]
    lines: NDArray[np.int64] | None = None
    separator: str = ","
    notes: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.columns[0])

    def place(self, row: int) -> str:
        return f"row {row + 1}" + ("" if self.lines is None else f" (line {self.lines[row]})")


def read_table(
    path: Path, *, separator: str | None = None, header: int | None = None, encoding: str = "utf-8"
) -> Table:
    """Read a file, or standard input for "-". `header` is the header's line, or 0 for none."""
    suffix = path.suffix.lower()
    if suffix in {".xlsx", ".xls", ".ods", ".parquet", ".gz", ".zst", ".zip"}:
        raise TxmonError(f"{path} is a {suffix} file; save or unpack it as CSV first")
    try:
        codec = codecs.lookup(encoding).name
    except LookupError:
        raise TxmonError(f"unknown encoding {encoding!r}; try utf-8, utf-16 or cp1252") from None
    try:
        if suffix in {".npz", ".npy"}:
            return _read_array(path)
        source = sys.stdin.fileno() if str(path) == "-" else path
        codec = "utf-8-sig" if codec == "utf-8" else codec
        with open(source, encoding=codec, newline="", closefd=source is path) as lines:
            return _read_text(lines, separator, header)
    except OSError as error:
        raise TxmonError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeError:
        raise TxmonError(
            f"cannot read {path} as {encoding} text; name its encoding, as in --encoding cp1252"
        ) from None


def _check_size(rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise TxmonError(
            f"the table is past the limit of {MAX_COLUMNS:,} columns or {MAX_CELLS:,} cells; "
            "export a part of it"
        )


def _read_array(path: Path) -> Table:
    try:
        loaded = np.load(path, mmap_mode="r")
        if isinstance(loaded, np.ndarray):
            return _from_matrix(loaded, None)
        with loaded:
            _check_size(sum(member.file_size for member in loaded.zip.infolist()) // 8, 1)
            if "X" not in loaded and len(loaded) != 1:
                raise TxmonError(
                    f"{path} holds {', '.join(loaded)}; save the table under the name X"
                )
            matrix = loaded["X" if "X" in loaded else loaded.files[0]]
            return _from_matrix(matrix, loaded.get("columns"))
    except (ValueError, EOFError, zipfile.BadZipFile):
        raise TxmonError(
            f"{path} is not a NumPy file of plain arrays; write it with savez(path, X=numbers)"
        ) from None


def _from_matrix(matrix: NDArray[Any], names: NDArray[Any] | None) -> Table:
    matrix = matrix[:, None] if matrix.ndim == 1 else matrix
    if matrix.ndim != 2 or matrix.size == 0 or matrix.dtype.kind not in "biufU":
        raise TxmonError(
            f"the array is {matrix.dtype} of shape {matrix.shape}; it must be rows of numbers"
        )
    _check_size(*matrix.shape)
    named = names is not None and names.shape == matrix.shape[1:]
    cells = [str(name) for name in names] if named and names is not None else []
    return Table(_names(cells, matrix.shape[1]), list(matrix.T))


def _read_text(lines: Iterator[str], separator: str | None, header_line: int | None) -> Table:
    csv.field_size_limit(MAX_CELL_LENGTH)
    first_lines = list(itertools.islice(lines, HEAD))
    try:
        separator = separator or find_separator(first_lines)
    except csv.Error as error:
        raise TxmonError(f"this does not look like a CSV file: {error}") from None
    quoted = uses_quotes(first_lines, separator)
    rows = _rows(itertools.chain(first_lines, lines), separator, header_line or 1, quoted)
    head = list(itertools.islice(rows, HEAD))
    if len(head) < 2:
        raise TxmonError("the table has no rows to compare; check that the export finished")
    _check_size(0, max(len(row) for _, row in head))
    if header_line is None:
        header, start = find_header([row for _, row in head])
    else:
        header, start = (0, 1) if header_line else (None, 0)

    notes = []
    if header is None and header_line is None:
        notes.append("Found no header, so the columns are numbered; --header LINE names one.")
    if skipped := [str(line) for place, (line, _) in enumerate(head[:start]) if place != header]:
        notes.append(f"Passed over line {', '.join(skipped)} as a title or units.")
    titles = head[start if header is None else header][1]
    starts, columns = _columns(itertools.chain(head[start:], rows), titles)
    if len(starts) > 1 and is_total([column[-1] for column in columns]):
        notes.append(f"Passed over line {starts[-1]} as a total.")
        starts, columns = starts[:-1], [column[:-1] for column in columns]
    names = _names([] if header is None else titles, len(columns))
    return Table(names, columns, starts, separator, notes)


def _rows(
    lines: Iterable[str], separator: str, from_line: int, quoted: bool
) -> Iterator[NumberedRow]:
    rest = itertools.islice(lines, from_line - 1, None)
    quoting: Literal[0, 3] = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    reader = csv.reader(
        rest, delimiter=separator, quoting=quoting, skipinitialspace=True, strict=True
    )
    line = from_line
    try:
        for row in reader:
            if (len(row) > 1 and row[0][-1:].isalnum()) or not is_filler(row):
                yield line, row
            line = from_line + reader.line_num
    except csv.Error as error:
        raise TxmonError(f"line {line} is not valid CSV ({error}); check its quotes") from None


def _columns(
    rows: Iterator[NumberedRow], titles: list[str]
) -> tuple[NDArray[np.int64], list[NDArray[Any]]]:
    """Store the cells a chunk at a time, in a fraction of the memory of Python's strings."""
    width = len(titles)
    starts: list[int] = []
    chunks: list[NDArray[Any]] = [np.empty((0, width), dtype=np.dtypes.StringDType())]
    while chunk := list(itertools.islice(rows, CHUNK_ROWS)):
        starts += [line for line, _ in chunk]
        _check_size(len(starts), width)
        cells = [
            row if len(row) == width else _fit_to_header(line, row, titles) for line, row in chunk
        ]
        chunks.append(np.array(cells, dtype=np.dtypes.StringDType()))
    columns = [np.concatenate([chunk[:, c] for chunk in chunks]) for c in range(width)]
    return np.array(starts, dtype=np.int64), columns


def _fit_to_header(line: int, row: list[str], titles: list[str]) -> list[str]:
    """Allow stray separators at the end of a row or of the header, and nothing else."""
    if "".join(row[len(titles) :] + titles[len(row) :]).strip():
        raise TxmonError(
            f"line {line} has {len(row)} cells where the table has {len(titles)} columns; "
            "mend or remove it, or set --separator or --header"
        )
    return (row + [""] * len(titles))[: len(titles)]


def _names(titles: list[str], width: int) -> list[str]:
    names: list[str] = []
    for place, title in itertools.zip_longest(range(1, width + 1), titles, fillvalue=""):
        name = str(title).strip() or f"column {place}"
        names.append(f"{name} ({place})" if name in names else name)
    return names
