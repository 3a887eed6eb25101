"""CSV that is safe to open in a spreadsheet, and that still reads after one has saved it."""

import codecs
import csv
import io
import math
import re
import string
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from operator import itemgetter
from pathlib import Path
from typing import Final, TypeVar

import msgspec

from twin.errors import InputError

T = TypeVar("T")

# A spreadsheet takes such a cell for a formula. An apostrophe in front keeps it text.
# Cells that already look guarded get one more, so that reading can always take one off.
_FORMULA: Final = re.compile(r"'*(?:[\t\r]|\s*[=+\-@])")
# Semicolons and tabs too, which separate cells in other locales.
_NEEDS_QUOTES: Final = re.compile(r'[",;\t\r\n]')
_GROUPED: Final = re.compile(r"\d{1,3}(,\d{3})+\.\d+|\d{1,3}(\.\d{3})+,\d+")
# If other times have a decimal point, the comma in "1,234" separates thousands.
_POINTED_TIME: Final = re.compile(r"^\d+\.\d+,", re.MULTILINE)
_GROUPED_TIME: Final = re.compile(r'^"(\d{1,3}),(\d{3})"', re.MULTILINE)
_HEAD_CHARACTERS: Final = 4096
_FLAGS: Final = {"true": True, "1": True, "false": False, "0": False, "": False}
_NAME_BYTES: Final = f"{string.ascii_letters}{string.digits}-_./:".encode()


class Cells(dict[str, str]):
    """Maps text to its cell. Timelines repeat themselves, so each text is examined once."""

    def __missing__(self, text: str) -> str:
        cell = self[text] = quoted(f"'{text}" if _FORMULA.match(text) else text)
        return cell

    def of_column(self, column: Sequence[str]) -> Iterable[str]:
        """A column that holds only plain names needs no escaping."""
        return column if _only_names(column) else map(self.__getitem__, column)


def quoted(text: str) -> str:
    """Return the cell of text that cannot be taken for a formula."""
    if text.startswith(" ") or _NEEDS_QUOTES.search(text):
        return '"' + text.replace('"', '""') + '"'
    return text


def _only_names(column: Sequence[str]) -> bool:
    text = "\n".join(column)
    # Names are full of hyphens, so searching backwards, which keys on the newline, is quicker.
    if not text.isascii() or text.startswith("-") or text.rfind("\n-") >= 0:
        return False
    return len(text.encode().translate(None, _NAME_BYTES)) == len(column) - 1


def numerals(column: Sequence[float]) -> list[str]:
    """Return the cells of one or more numbers. JSON writes them several times faster than `str`."""
    return msgspec.json.encode(column).decode()[1:-1].split(",")


def lines_of(columns: Sequence[Iterable[str]]) -> str:
    """Join columns of cells into lines."""
    return "\n".join(map(",".join, zip(*columns, strict=True))) + "\n"


def write_table(path: Path, columns: Sequence[str], lines: Iterable[str]) -> None:
    """Write lines that are already made of cells, each with its newline."""
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        file.write(",".join(columns) + "\n")
        file.writelines(lines)


def read_table(
    path: Path, columns: Sequence[str], required: int, parse: Callable[[Sequence[str]], T]
) -> list[T]:
    """Parse each row's cells, in the order of `columns`; the first `required` must exist."""
    rows = _rows(path, columns[0])
    header = [cell.strip().lower() for cell in next(rows, (0, []))[1]]
    while header and not header[-1]:
        header.pop()
    if missing := [column for column in columns[:required] if column not in header]:
        raise InputError(
            f'{path}:1: no column "{missing[0]}"; the first line must name the columns '
            + ",".join(columns[:required])
        )
    if repeated := [column for column in columns if header.count(column) > 1]:
        raise InputError(f'{path}:1: two columns are called "{repeated[0]}"; remove one')
    width = len(header)
    pick = itemgetter(*(header.index(name) if name in header else width for name in columns))
    padding = [""] * (width + 1)
    parsed = []
    for line, row in rows:
        if any(row[width:]):
            raise InputError(
                f"{path}:{line}: {len(row)} cells under {width} columns; "
                "put quotes round a cell that holds the separator"
            )
        try:
            parsed.append(parse([_text(cell) for cell in pick(row + padding)]))
        except ValueError as error:
            raise InputError(f"{path}:{line}: {error}") from None
    return parsed


def number(cell: str, column: str) -> float:
    """Read a number as any locale writes it: `1234.5`, `1234,5`, `1,234.5`, `1.2E+03`."""
    try:
        value = float(cell)
    except ValueError:
        plain = "".join(cell.split())
        if _GROUPED.fullmatch(plain):
            plain = plain.replace(min(",.", key=plain.index), "")
        try:
            value = float(plain.replace(",", "."))
        except ValueError:
            value = math.nan
    if not abs(value) < 1e300:
        raise ValueError(f'{column} is "{cell}"; write a plain number, such as 12.5')
    return value


def flag(cell: str, column: str) -> bool:
    if (value := _FLAGS.get(cell.lower())) is None:
        raise ValueError(f'{column} is "{cell}"; write true or false')
    return value


def _text(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell


def _rows(path: Path, column: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the rows with their line numbers, from the header on: the first that has `column`."""
    text = _decode(path)
    lines = re.split(r"\r\n|[\r\n]", text[:_HEAD_CHARACTERS])
    heading = re.compile(rf'(?:^|[,;\t])[\s"]*{column}[\s"]*(?:$|[,;\t])', re.IGNORECASE)
    # Titles, notes and Excel's `sep=;` may stand above it.
    above = next((index for index, line in enumerate(lines) if heading.search(line)), 0)
    delimiter = max(",;\t", key=lines[above].count)
    if delimiter == "," and _POINTED_TIME.search(text):
        text = _GROUPED_TIME.sub(r"\1\2", text)
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    rest = islice(io.StringIO(text, newline=""), above, None)
    reader = csv.reader(rest, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for row in reader:
            if "".join(row).strip():
                yield above + reader.line_num, row
    except csv.Error as error:
        raise InputError(f"{path}:{above + reader.line_num}: {error}; mend the quotes") from None


def _decode(path: Path) -> str:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16", errors="replace")
    if b"\0" in data[:2]:
        return data.decode("utf-16-le" if data[0] else "utf-16-be", errors="replace")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        # What Excel's plain "CSV" is, in western locales.
        return data.decode("cp1252", errors="replace")
