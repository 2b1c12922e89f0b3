"""`txmon outliers`: find the odd rows of a table."""

import csv
import importlib.util
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import click

from monitor.cli.output import print_notes
from monitor.records.errors import TxmonError
from monitor.table.coordinates import ColumnChoices, Feature, encode, standardise
from monitor.table.ranking import MethodSettings, OutlierRow, Ranking
from monitor.table.reader import Table, read_table
from monitor.text.words import escape_unprintable

METHODS = {"ihod": "iHOD", "hod": "HOD", "lof": "LOF", "plof": "PLOF", "grid": "grid-LOF"}
FILE = click.Path(dir_okay=False, allow_dash=True, path_type=Path)


@click.command("outliers")
@click.argument("path", metavar="TABLE", type=FILE)
@click.option(
    "--method",
    type=click.Choice(list(METHODS), case_sensitive=False),
    default="ihod",
    show_default=True,
    help="ihod and hod: far from all other rows. The rest: sparser than the neighbours.",
)
@click.option(
    "--top", type=click.IntRange(1, 1000), default=10, show_default=True, help="Rows to show."
)
@click.option("--columns", multiple=True, metavar="A,B", help="Use only these columns.")
@click.option("--drop", multiple=True, metavar="A,B", help="Leave these columns out.")
@click.option("--text", multiple=True, metavar="A,B", help="Treat these as labels, not numbers.")
@click.option(
    "-k",
    "--neighbors",
    "--neighbours",
    type=click.IntRange(1, 1000),
    default=10,
    show_default=True,
    help="How many rows each is compared with.",
)
@click.option(
    "--intervals",
    type=click.IntRange(2, 1_000_000),
    default=30,
    show_default=True,
    help="Parts that --method grid cuts each column into.",
)
@click.option("--distinct", is_flag=True, help="Count a repeated row once, however common it is.")
@click.option("-o", "--output", type=FILE, help="Write every row's score to this CSV file, or -.")
@click.option("--plot", type=FILE, help="Draw the scores in this .png, .svg or .pdf file.")
@click.option("--separator", metavar="CHAR", help="Between cells; 'tab' for a tab. Default: found.")
@click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark. Default: found.")
@click.option(
    "--header",
    type=click.IntRange(0),
    metavar="LINE",
    help="The line with the column names, or 0 for none. Default: found.",
)
@click.option("--encoding", default="utf-8", show_default=True, help="The file's text encoding.")
def command(
    path: Path,
    method: str,
    top: int,
    columns: tuple[str, ...],
    drop: tuple[str, ...],
    text: tuple[str, ...],
    neighbors: int,
    intervals: int,
    distinct: bool,
    output: Path | None,
    plot: Path | None,
    separator: str | None,
    decimal: str | None,
    header: int | None,
    encoding: str,
) -> None:
    """Find the odd rows of a CSV or .npz table, and the columns that make them odd.

    Numbers are standardised, text is coded by how rare it is, and a timestamp counts by its time
    of day. Columns are chosen by name or by number, from 1. Use - to read standard input.
    """
    separator = "\t" if separator in {"tab", "\\t"} else separator
    if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
        raise TxmonError(f"--separator must be one character or 'tab', not {separator!r}")
    _check_destinations(path, output, plot)

    table = read_table(path, separator=separator, header=header, encoding=encoding)
    features, notes = encode(table, ColumnChoices(columns, drop, text, decimal))
    print_notes([*table.notes, *notes])
    how = MethodSettings(method, neighbors, intervals, distinct, score_all=bool(output or plot))
    ranking = Ranking(standardise(features), how, top)

    summary = f"{METHODS[method]} on {len(table):,} rows ({len(ranking.rows):,} distinct)"
    for line in (f"{summary}: {_kinds(features)}", "", *_lines(table, ranking.findings(features))):
        click.echo(escape_unprintable(line), err=str(output) == "-")
    try:
        if output:
            _write_scores(output, table, ranking)
        if plot:
            from monitor.table.plot import draw

            draw(ranking, plot)
    except OSError as error:
        if isinstance(error, BrokenPipeError):
            raise
        raise TxmonError(f"cannot write {error.filename or output}: {error.strerror}") from None


def _check_destinations(table: Path, output: Path | None, plot: Path | None) -> None:
    for path in (output, plot):
        if path and path.exists() and table.exists() and path.samefile(table):
            raise TxmonError(f"writing to {path} would replace the table; choose another name")
        if path and not path.parent.is_dir():
            raise TxmonError(f"cannot write {path}: there is no folder {path.parent}")
    if plot and plot.suffix.lower() not in {".png", ".svg", ".pdf"}:
        raise TxmonError(f"--plot needs a name that ends in .png, .svg or .pdf, not {plot}")
    if plot and not importlib.util.find_spec("matplotlib"):
        raise TxmonError("--plot needs matplotlib; install it with: pip install 'txmon[plot]'")


def _kinds(features: Sequence[Feature]) -> str:
    names = [f.name if f.kind == "number" else f"{f.name} ({f.kind})" for f in features]
    return ", ".join(names if len(names) <= 12 else [*names[:10], f"{len(names) - 10} more"])


def _lines(table: Table, findings: Sequence[OutlierRow]) -> Iterator[str]:
    rows = [["row", "line", "score", "copies", "odd because"]]
    for row, score, copies, reasons in findings:
        line = "" if table.lines is None else str(table.lines[row])
        rows.append([str(row + 1), line, f"{score:.2f}", str(copies), "".join(reasons[:1])])
        rows += [["", "", "", "", reason] for reason in reasons[1:]]
    shown = [True, table.lines is not None, True, any(f.copies > 1 for f in findings)]
    widths = {c: max(len(cells[c]) for cells in rows) for c in range(4) if shown[c]}
    for cells in rows:
        yield "  ".join([*(cells[c].rjust(width) for c, width in widths.items()), cells[-1]])


def _write_scores(path: Path, table: Table, ranking: Ranking) -> None:
    columns: dict[str, Iterable[object]] = {"row": range(1, len(table) + 1)}
    if table.lines is not None:
        columns["line"] = table.lines.tolist()
    columns |= {"score": ranking.scores.tolist(), "rank": ranking.ranks.tolist()}
    with click.open_file(path, "w", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(columns)
        writer.writerows(zip(*columns.values(), strict=True))
