"""Images, sounds and tables: files that become arrays only once it is known which input they feed."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from graphlift.errors import InputError
from graphlift.ir import Array, Type, dtypes


class Input(NamedTuple):
    name: str
    type: Type
    quantization: tuple[float, int] | None = None  # the scale and zero point, where its integers stand for real numbers

    def __str__(self) -> str:
        return f"the input {self.name!r} is {self.type}"

    def coded(self, numbers: Array) -> Array:
        """Real `numbers` in the input's dtype, which is a float or a quantised integer."""
        if self.quantization is None:
            return numbers.astype(self.type.dtype)
        scale, zero = self.quantization
        return np.asarray(np.clip(np.rint(numbers / scale) + zero, *dtypes.bounds(self.type.dtype)), self.type.dtype)

    @property
    def takes_real_numbers(self) -> bool:
        return dtypes.kind(self.type.dtype) == "f" or self.quantization is not None


@dataclass(frozen=True)
class UserFile(ABC):
    path: Path

    @abstractmethod
    def as_feed(self, input: Input) -> Any: ...

    def as_feeds(self, inputs: list[Input]) -> dict[str, Any]:
        """Match a file that was given without a name to its input. `inputs` are those that nothing else feeds."""
        if len(inputs) != 1:
            raise InputError(f"say which of the inputs {[input.name for input in inputs]} it feeds: use NAME=FILE")
        return {inputs[0].name: self.as_feed(inputs[0])}

    def encoded(self, input: Input) -> Array:
        """The file as it is, for a model that decodes it itself."""
        return np.array(self.path.read_bytes(), object).reshape([1] * len(input.type.shape or ()))
