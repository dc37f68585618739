"""Reads CSV and TSV, one row at a time. A bad row is skipped, and empty rows are ignored."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from runlore.importer.documents import Document, Skip
from runlore.importer.readers import limits
from runlore.importer.readers.records import read_record, tells_what_happened
from runlore.importer.vocabulary import is_known
from runlore.util.errors import InputError, TooLargeError

_DELIMITERS = "\t|;,"
_FENCE = re.compile(r"(?m)^(?:`{3,}+|~{3,}+)\w*+[^\S\n]*+$")
# A title, a filter and a date may stand above the header. Empty rows do not count.
_HEADER_WITHIN = 20
_HEADER_CHARS = 200_000
# An open quote is followed to its end, and the lines after it are then read again. Hostile rows
# could make that quadratic, so it stops at the length of ten of the longest records.
_MOST_REREAD_CHARS = 10 * limits.MAX_RECORD_CHARS


@dataclass(frozen=True, slots=True)
class _Row:
    line: int
    # None if a quote is not closed.
    cells: list[str] | None


def read_csv(source: str, text: str) -> Iterator[Document | Skip]:
    """Find the header and the delimiter, and yield a document or a skip for each row."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_RECORD_CHARS))
    best = max(_headers(text), key=lambda header: header[0], default=None)
    if best is None:
        raise InputError(
            "has no header that names what happened; call its columns title, description, "
            "cause, fix or the like"
        )
    _, start, delimiter = best
    if _FENCE.search(text, 0, start):  # as a chat or a wiki leaves around it
        text = text[: max((m.start() for m in _FENCE.finditer(text, start)), default=len(text))]
    _check_size(_rows(text, start, delimiter))
    rows = _rows(text, start, delimiter)
    header = next(rows).cells or []
    for row in rows:
        place = f"line={row.line}"
        if row.cells is None:
            yield Skip(f"{source}#{place}", "has a quote that is not closed; close it")
        elif any(row.cells[len(header) :]):
            reason = (
                f"has {len(row.cells)} cells under {len(header)} columns; quote any {delimiter!r}"
            )
            yield Skip(f"{source}#{place}", reason)
        elif limits.is_too_long(row.cells):
            yield limits.too_long(f"{source}#{place}")
        elif row.cells != header:
            fields = zip(header, row.cells, strict=False)
            yield read_record(source, place, [(name, cell) for name, cell in fields if cell])


def _check_size(rows: Iterator[_Row]) -> None:
    """Refuse a table that is too large before any of its rows is worked on."""
    if len(next(rows).cells or []) > limits.MAX_COLUMNS:
        raise TooLargeError(f"has more than {limits.MAX_COLUMNS:,} columns; export fewer fields")
    filled = 0
    for row in islice(rows, limits.MAX_RECORDS):
        filled += sum(1 for cell in row.cells or [] if cell)
        limits.check_parts(filled)
    limits.check_records(rows, counted=limits.MAX_RECORDS)


def _headers(text: str) -> Iterator[tuple[tuple[int, bool], int, str]]:
    """Yield each possible header's rank, offset and delimiter.

    It ranks by how many known columns it names, and then by whether it has several.
    """
    start = 0
    for number in range(_HEADER_WITHIN):
        start = _after_empty_rows(text, start, _DELIMITERS)
        end = _end_of_line(text, start)
        line = text[start : min(end, start + _HEADER_CHARS)]
        for delimiter in sorted(_DELIMITERS, reverse=True):
            names = [n for n in next(csv.reader([line], delimiter=delimiter), []) if len(n) < 60]
            known = [name for name in names[: limits.MAX_COLUMNS] if is_known(name)]
            if any(map(tells_what_happened, known)) and (len(names) > 1 or not number):
                yield (len(known), len(names) > 1), start, delimiter
        start = end


def _rows(text: str, start: int, delimiter: str) -> Iterator[_Row]:
    """Yield the rows that have text. After a broken row, reading resumes on the next line."""
    line, counted_to, reread = 1, 0, 0
    while True:
        start = _after_empty_rows(text, start, delimiter)
        if start == len(text):
            return
        line += text.count("\n", counted_to, start)
        counted_to = start
        end = _end_of_line(text, start)
        if end - start > limits.MAX_RECORD_CHARS:
            raise TooLargeError(
                f"line {line} is longer than the limit of {limits.MAX_RECORD_CHARS:,} characters "
                "a record; shorten it"
            )
        cells, reached = _read_row(text, start, delimiter)
        if cells is not None:
            end = reached
        elif text.count('"', start, end) % 2 == 0:
            cells = next(csv.reader([text[start:end]], delimiter=delimiter, skipinitialspace=True))
        reread += reached - end
        if reread > _MOST_REREAD_CHARS:
            raise InputError(f"has many quotes that are not closed, as in line {line}; close them")
        yield _Row(line, None if cells is None else [cell.strip() for cell in cells])
        start = end


def _read_row(text: str, start: int, delimiter: str) -> tuple[list[str] | None, int]:
    """Return a row's cells, or None if it is broken, and the offset that was reached."""
    reached = start

    def lines() -> Iterator[str]:
        nonlocal reached
        while reached < len(text):
            begin, end = reached, _end_of_line(text, reached)
            if end - start > limits.MAX_RECORD_CHARS:
                return
            reached = end
            yield text[begin:end]

    try:
        cells = next(csv.reader(lines(), delimiter=delimiter, strict=True, skipinitialspace=True))
    except csv.Error:
        return None, reached
    return cells, reached


def _after_empty_rows(text: str, start: int, delimiters: str) -> int:
    """Return the offset of the next row with more than spaces, delimiters and empty quotes."""
    filler = rf'(?:[^\S\n]++|[{delimiters}]++|"\s*+")*+'
    empty_rows = re.compile(rf"(?:\n++|{filler}\n)*+(?:{filler}\Z)?").match(text, start)
    return empty_rows.end() if empty_rows else start


def _end_of_line(text: str, start: int) -> int:
    newline = text.find("\n", start)
    return len(text) if newline < 0 else newline + 1
