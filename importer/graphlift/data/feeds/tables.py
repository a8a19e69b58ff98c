"""A CSV file as feeds: a column for each input, by the names in its first line, or one matrix."""

from __future__ import annotations

import csv
import math
import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from graphlift.api.feeds import as_feed
from graphlift.data.feeds.user_files import Input, UserFile
from graphlift.errors import InputError
from graphlift.ir import Array, dtypes

SUFFIXES = (".csv", ".tsv")
_TRUTHS = {"true": True, "false": False, "1": True, "0": False}

_Line = tuple[int, list[str]]  # its number in the file, and its cells


@dataclass(frozen=True)
class TableFile(UserFile):
    @cached_property
    def _lines(self) -> list[_Line]:
        try:
            with self.path.open(encoding="utf-8-sig", newline="") as file:
                delimiter = "\t" if self.path.suffix.lower() == ".tsv" else ","
                reader = csv.reader(file, delimiter=delimiter, skipinitialspace=True, strict=True)
                lines = [(reader.line_num, cells) for cells in reader if cells]
        except UnicodeError:
            raise InputError("it is not UTF-8 text: save it as CSV UTF-8") from None
        except csv.Error as error:
            raise InputError(f"line {reader.line_num}: {error}") from None
        # Spreadsheets save empty lines at the end if those were formatted.
        while lines and not any(map(str.strip, lines[-1][1])):
            lines.pop()
        if not lines:
            raise InputError("the file is empty")
        if any(len(cells) > 1 for _, cells in lines):  # a line of spaces is then a blank line, not a cell
            lines = [(number, cells) for number, cells in lines if len(cells) > 1 or cells[0].strip()]
        width = len(lines[0][1])
        for number, cells in lines:
            if len(cells) != width:
                cause = f"line {number} has {len(cells)} cells, and the first has {width}"
                raise InputError(cause + _separator_advice(cells + lines[0][1]))
        return lines

    @property
    def _heading(self) -> list[str]:
        return [cell.strip() for cell in self._lines[0][1]]

    def as_feeds(self, inputs: list[Input]) -> dict[str, Any]:
        missing = [input.name for input in inputs if self._column_of(input) is None]
        if len(inputs) == 1 or not inputs:
            return super().as_feeds(inputs)
        if missing:
            cause = f"no column is headed {missing[0]!r}; the first line has {self._heading!s:.200}"
            raise InputError(cause + _separator_advice(self._heading))
        return self._by_name(inputs)

    def as_feed(self, input: Input) -> Array:
        if self._column_of(input) is not None and (len(self._heading) == 1 or _width(input) == 1):
            return self._by_name([input])[input.name]
        first = self._heading
        if len(first) > 2 and first == list(map(str, range(len(first)))) and len(self._lines) > 1:
            raise InputError("the first line, 0,1,2…, may be data or the heading that pandas writes: name the columns")
        has_heading = (
            input.type.dtype != dtypes.STRING and not any(map(_is_value, first)) and not _separator_advice(first)
        )
        if has_heading and not any(cells[-1].strip() for _, cells in self._lines):  # each line ends with a separator
            first = first[:-1]
        if has_heading and "" in first:
            raise InputError(f"column {first.index('') + 1} has no heading, and may be an index: name it or remove it")
        return _as_array(self._lines[has_heading:], range(len(first)), input)

    def _column_of(self, input: Input) -> int | None:
        names = input.name, input.name.removesuffix(":0")
        found = [column for column, heading in enumerate(self._heading) if heading in names]
        if len(found) > 1:
            raise InputError(f"{len(found)} columns are headed {input.name!r}")
        return found[0] if found else None

    def _by_name(self, inputs: list[Input]) -> dict[str, Array]:
        columns = {input: column for input in inputs if (column := self._column_of(input)) is not None}
        if unused := [heading for column, heading in enumerate(self._heading) if column not in columns.values()]:
            warnings.warn(f"{self.path}: no input is named after the columns {unused!s:.200}", stacklevel=2)
        return {x.name: _as_array(self._lines[1:], range(column, column + 1), x) for x, column in columns.items()}


def _width(input: Input) -> int | None:
    """How many numbers one item of the input holds."""
    sizes = (input.type.shape or ())[1:]
    return (
        math.prod(size for size in sizes if isinstance(size, int)) if all(isinstance(x, int) for x in sizes) else None
    )


def _as_array(lines: list[_Line], columns: range, input: Input) -> Array:
    """A line of the file is an item of the batch."""
    if not lines:
        raise InputError("it has a heading, but no data")
    kind, shape = dtypes.kind(input.type.dtype), input.type.shape
    values = [[_value(cells[column], kind, number, column) for column in columns] for number, cells in lines]
    matrix: Array = as_feed(input.name, values, input.type.with_shape(None))
    if shape is not None and len(shape) < 2 and 1 in matrix.shape:
        return matrix.reshape(() if shape == () and matrix.size == 1 else -1)
    if shape and _width(input) == len(columns):
        return matrix.reshape(len(lines), *(size for size in shape[1:] if isinstance(size, int)))
    if shape and len(shape) == 3 and shape[2] == len(columns) and len(columns) != _width(input):
        return matrix[None]  # one sequence, with a line for each step
    return matrix


def _value(cell: str, kind: str, line: int, column: int) -> Any:
    try:
        if kind == "s":
            return cell
        if kind == "b":
            return _TRUTHS[cell.strip().lower()]
        return int(cell) if kind in "iu" and cell.strip().lstrip("+-").isdecimal() else float(cell)
    except (ValueError, KeyError):
        found, wanted = repr(cell) if cell.strip() else "empty", "true or false" if kind == "b" else "a number"
        raise InputError(
            f"line {line}, column {column + 1} is {found:.60}, not {wanted}{_separator_advice([cell])}"
        ) from None


def _is_value(cell: str) -> bool:
    try:
        float(_TRUTHS.get(cell.lower(), cell))
    except ValueError:
        return False
    return True


def _separator_advice(cells: list[str]) -> str:
    is_foreign = any(";" in cell or "\t" in cell for cell in cells)
    return "; separate the cells by commas (by tabs in a .tsv file), and decimals by a point" if is_foreign else ""
