"""Read the rows of CSV, TSV and JSON Lines files."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, dropwhile, islice
from typing import IO

from nbstore.errors import SourceError
from nbstore.message import MAX_MESSAGE_BYTES, Message, Skipped
from nbstore.sources.columns import (
    LABELS,
    Columns,
    Row,
    choose,
    count_names,
    find_header,
    has_label,
    usual_width,
)
from nbstore.sources.content import HEAD_BYTES, encoding_of, is_wide
from nbstore.sources.labels import NO_LABEL

_SAMPLE_ROWS = 200
_JSON_START = re.compile(r'[\s\[]*\{\s*"')

Records = Iterator[tuple[int, Row]]  # Each with the number of its first line.


def read_table(
    file: IO[bytes], source: str, columns: Columns, labelled: bool
) -> Iterator[Message | Skipped]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_MESSAGE_BYTES))
    text = io.TextIOWrapper(file, encoding_of(_telling_sample(file)), "replace")
    try:
        table = _Table(text)
        # A first pass, so that a refused table has taught nothing.
        for _ in table.messages(source, columns, labelled):
            pass
        yield from table.messages(source, columns, labelled)
    except SourceError as error:
        raise SourceError(f"{source}: {error}") from None
    finally:
        text.detach()  # The file is the caller's to close.


class _Table:
    def __init__(self, text: IO[str]) -> None:
        self._text = text
        start = list(islice(filter(str.strip, self._lines()), _SAMPLE_ROWS))
        self._is_json = _JSON_START.match("".join(filter(_is_data, start[:20]))) is not None
        self._separator = max("\t,;|", key=lambda separator: _fit(start, separator))
        self._spans_lines = not self._is_json and self._quotes_can_span_lines()

    def messages(
        self, source: str, columns: Columns, labelled: bool
    ) -> Iterator[Message | Skipped]:
        records = self._records()
        sample = list(islice(records, _SAMPLE_ROWS))
        if not sample:
            return
        rows = [row for _, row in sample]
        header, start = (rows[0], 1) if self._is_json else find_header(rows, columns)
        if start == len(rows):
            return
        text_at, label_at, id_at = choose(header, rows[start:], columns, labelled)
        text_is_last = text_at + 1 == (len(header) or usual_width(rows[start:]))
        for number, row in chain(sample[start:], records):
            if row == header:  # Tables that were joined with `cat`.
                continue
            # Cells past the last column are text whose separators were not quoted.
            text = self._separator.join(row[text_at:]) if text_is_last else _cell(row, text_at)
            label, where = _cell(row, label_at), f"{source}:{number}"
            is_spam = LABELS.get(label.lower())
            if label and is_spam is None:
                raise SourceError(
                    f"line {number}: unknown label {label[:40]!r};"
                    " use spam/ham, 1/0, true/false or yes/no"
                )
            if labelled and not label:
                yield Skipped(where, NO_LABEL)
            elif not text:
                yield Skipped(where, "empty")
            else:
                yield Message(text, is_spam, _cell(row, id_at) or None, where)

    def _lines(self) -> Iterator[str]:
        self._text.seek(0)
        while line := self._text.readline(MAX_MESSAGE_BYTES):
            if len(line) == MAX_MESSAGE_BYTES:
                raise SourceError(f"a line is longer than {MAX_MESSAGE_BYTES >> 20} MiB")
            yield line.lstrip("\ufeff").rstrip(" \n") + "\n"

    def _records(self) -> Records:
        lines, separator = self._lines(), self._separator
        if self._is_json:
            records = _json_records(lines)
        elif self._spans_lines:
            records = _csv_records(lines, separator)
        else:
            records = ((number, _cells(line, separator)) for number, line in enumerate(lines, 1))
        return ((number, row) for number, cells in records if (row := _trimmed(cells)))

    def _quotes_can_span_lines(self) -> bool:
        """In a file written without quoting, a text that opens a quote must not swallow rows."""
        separator = self._separator
        rows = dropwhile(lambda line: separator not in line, filter(str.strip, self._lines()))
        if not all(separator in line for line in rows):
            return True
        try:
            records = _csv_records(self._lines(), separator)
            spans = sum("\n" in cell for _, row in records for cell in row)
        except SourceError:
            return False
        return not spans or separator != "\t"


def _telling_sample(file: IO[bytes]) -> bytes:
    """The first block that is not plain ASCII, which may come late."""
    while (block := file.read(HEAD_BYTES)) and not is_wide(block):
        block += file.readline(HEAD_BYTES)
        if not block.isascii():
            break
    return block


def _fit(lines: list[str], separator: str) -> tuple[int, int]:
    """The right separator sets labels and column names apart, and makes rows equally wide."""
    rows = [_trimmed(_cells(line[:HEAD_BYTES], separator)) for line in lines]
    widths = Counter(len(row) for row in rows if len(row) > 1)
    telling = sum(
        len(row) > 1 and (has_label(row) or count_names(row, Columns()) > 0) for row in rows
    )
    return telling, max(widths.values(), default=0)


def _cells(line: str, separator: str) -> Row:
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        if separator == "\t":
            return line.split(separator)
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True))


def _csv_records(lines: Iterable[str], separator: str) -> Records:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    number = 1
    try:
        for row in reader:
            yield number, row
            number = reader.line_num + 1
    except csv.Error as error:
        raise SourceError(f"line {number}: a quote is not closed properly ({error})") from None


def _is_data(line: str) -> bool:
    return not line.isspace() and not line.startswith(("#", "//", "```"))


def _json_records(lines: Iterable[str]) -> Records:
    """The keys as a header, then the values in that order."""
    objects = (_json_object(*numbered) for numbered in enumerate(lines, 1) if _is_data(numbered[1]))
    sample = list(islice(objects, _SAMPLE_ROWS))
    keys = list({key: None for _, fields in sample for key in fields})
    yield 0, keys
    for number, fields in chain(sample, objects):
        values = ("" if (value := fields.get(key)) is None else str(value) for key in keys)
        # JSON can spell half a surrogate pair, which nothing else can store.
        yield number, [value.encode(errors="replace").decode() for value in values]


def _json_object(number: int, line: str) -> tuple[int, dict[str, object]]:
    try:
        fields = json.loads(line.rstrip(",\n"), strict=False, parse_constant=lambda _: None)
        return number, {key.lower(): value for key, value in fields.items()}
    except (ValueError, AttributeError, RecursionError):
        raise SourceError(f"line {number}: JSON Lines needs one whole object a line") from None


def _trimmed(cells: Row) -> Row:
    row = [cell.strip() for cell in cells]
    while row and not row[-1]:
        row.pop()
    return row


def _cell(row: Row, position: int | None) -> str:
    return row[position] if position is not None and position < len(row) else ""
