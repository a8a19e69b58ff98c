"""The small language that kernels are written in.

A kernel is a Python function that runs once, to write LLVM's text. Arithmetic on a `Term` writes an instruction,
`for i in loop(n)` writes a loop and `with when(test)` a branch. Python's own `for` and `if` run while the kernel is
written, so they unroll and specialise it. Nothing checks an address: a kernel's caller vouches for the sizes.
"""

from __future__ import annotations

import itertools
import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

FLOAT, DOUBLE, INDEX, INT, BOOL = "float", "double", "i64", "i32", "i1"


class _Draft:
    def __init__(self) -> None:
        self.declarations: dict[str, None] = {}
        self.allocations: list[str] = []
        self.lines: list[str] = []
        self.serials = itertools.count()


_draft: ContextVar[_Draft] = ContextVar("draft")


def function_text(body: Callable[..., Term | None], count: int) -> str:
    """The text of a function `@kernel`, which takes `count` indices and returns what `body` does, or 0."""
    token = _draft.set(draft := _Draft())
    try:
        parameters = [Term(f"%argument{position}", INDEX) for position in range(count)]
        result = body(*parameters)
    finally:
        _draft.reset(token)
    head = f"define i64 @kernel({', '.join(map(str, parameters))}) nounwind {{"
    end = f"ret {as_term(0 if result is None else result)}"
    return "\n".join([*draft.declarations, head, *draft.allocations, *draft.lines, end, "}"])


def write(line: str) -> None:
    _draft.get().lines.append(line)


def _new_name() -> str:
    return f"v{next(_draft.get().serials)}"


def instruction(text: str, element: str, lanes: int = 0) -> Term:
    write(f"%{(name := _new_name())} = {text}")
    return Term(f"%{name}", element, lanes)


def call(function: str, result: Term | None, *arguments: Term) -> Any:
    """A call of one of LLVM's own functions, whose result has the type of `result`."""
    returned = "void" if result is None else result.type
    _draft.get().declarations[f"declare {returned} @llvm.{function}({', '.join(x.type for x in arguments)})"] = None
    text = f"call {returned} @llvm.{function}({', '.join(map(str, arguments))})"
    return write(text) if result is None else instruction(text, result.element, result.lanes)


def _operator(for_floats: str, for_integers: str, reflected: bool = False) -> Callable[[Any, Any], Term]:
    def apply(self: Term, other: Any) -> Term:
        a, b = alike(other, self) if reflected else alike(self, other)
        name = for_floats if a.is_float else for_integers
        return instruction(f"{name} {a}, {b.name}", BOOL if "cmp" in name else a.element, a.lanes)

    return apply


class Term:
    """A number or a vector of numbers, in a register. `//` and `%` are for numbers that are not negative."""

    def __init__(self, name: str, element: str, lanes: int = 0) -> None:
        self.name, self.element, self.lanes = name, element, lanes
        self.is_float = element in (FLOAT, DOUBLE)
        self.type = f"<{lanes} x {element}>" if lanes else element

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    def __bool__(self) -> bool:
        raise TypeError("a term has no value while the kernel is written: use `when` or `choose`")

    @property
    def suffix(self) -> str:
        """How the names of LLVM's functions spell this type."""
        return (f"v{self.lanes}" if self.lanes else "") + {FLOAT: "f32", DOUBLE: "f64"}.get(self.element, self.element)

    def converted(self, how: str, element: str, lanes: int | None = None) -> Term:
        """By the LLVM instruction `how`, such as sext or bitcast."""
        result = Term("", element, self.lanes if lanes is None else lanes)
        return instruction(f"{how} {self} to {result.type}", element, result.lanes)

    def shuffled(self, lanes: Sequence[int]) -> Term:
        order = f"<{len(lanes)} x i32> <{', '.join(f'i32 {lane}' for lane in lanes)}>"
        return instruction(f"shufflevector {self}, {self.type} poison, {order}", self.element, len(lanes))

    __add__ = __radd__ = _operator("fadd", "add")
    __mul__ = __rmul__ = _operator("fmul", "mul")
    __sub__, __rsub__ = _operator("fsub", "sub"), _operator("fsub", "sub", reflected=True)
    __truediv__, __rtruediv__ = _operator("fdiv", ""), _operator("fdiv", "", reflected=True)
    __floordiv__, __mod__ = _operator("", "udiv"), _operator("", "urem")
    __and__, __or__ = _operator("", "and"), _operator("", "or")
    __lshift__, __rshift__ = _operator("", "shl"), _operator("", "ashr")
    __lt__, __le__ = _operator("fcmp olt", "icmp slt"), _operator("fcmp ole", "icmp sle")
    __gt__, __ge__ = _operator("fcmp ogt", "icmp sgt"), _operator("fcmp oge", "icmp sge")
    equals, differs = _operator("fcmp oeq", "icmp eq"), _operator("fcmp une", "icmp ne")
    is_below = _operator("", "icmp ult")  # and not negative


def as_term(x: Any, element: str = INDEX, lanes: int = 0) -> Term:
    """`x`, in each of the `lanes`. A Python number becomes an `element`."""
    if not isinstance(x, Term):
        if element in (FLOAT, DOUBLE):  # LLVM spells both by the bits of a double
            rounded = struct.unpack("f", struct.pack("f", x))[0] if element == FLOAT else x
            x = Term("0x" + struct.pack(">d", rounded).hex(), element)
        else:
            x = Term(str(int(x)), element)
    if lanes and not x.lanes:
        return instruction(f"insertelement <1 x {x.type}> poison, {x}, i32 0", x.element, 1).shuffled([0] * lanes)
    return x  # type: ignore[no-any-return]


def alike(*operands: Any) -> list[Term]:
    """Terms of one type, from terms and Python numbers."""
    terms = [x for x in operands if isinstance(x, Term)] or [as_term(0)]
    return [as_term(x, terms[0].element, max(term.lanes for term in terms)) for x in operands]


def choose(test: Term, a: Any, b: Any) -> Term:
    a, b = (as_term(x, lanes=test.lanes) for x in alike(a, b))
    return instruction(f"select {test}, {a}, {b}", a.element, a.lanes)


def at_least(x: Any, bound: Any) -> Term:
    """A NaN in `x` stays. This is one instruction, which `maximum` is not."""
    return choose(x < bound, bound, x)


def at_most(x: Any, bound: Any) -> Term:
    return choose(x > bound, bound, x)


def on_stack(size: int) -> Term:
    """The address of `size` bytes that last until the kernel returns."""
    _draft.get().allocations.append(f"%{(name := _new_name())} = alloca [{size} x i8], align 64")
    return Term(f"%{name}", "ptr")


class Variable:
    """A term that loops and branches may change."""

    def __init__(self, first: Any) -> None:
        self._like, self._place = as_term(first), on_stack(128)
        self.value = first

    @property
    def value(self) -> Term:
        return instruction(f"load {self._like.type}, {self._place}", self._like.element, self._like.lanes)

    @value.setter
    def value(self, new: Any) -> None:
        write(f"store {alike(self._like, new)[1]}, {self._place}")


@contextmanager
def when(test: Term, rarely: bool = False) -> Iterator[None]:
    then, after = _new_name(), _new_name()
    test = call("expect.i1", test, test, as_term(0, BOOL)) if rarely else test
    write(f"br {test}, label %{then}, label %{after}\n{then}:")
    yield
    write(f"br label %{after}\n{after}:")


def while_true(test: Callable[[], Term]) -> Iterator[None]:
    """`for _ in while_true(test)` writes a loop."""
    write(f"br label %{(top := _new_name())}\n{top}:")
    with when(test()):
        yield
        write(f"br label %{top}\n{_new_name()}:")


def loop(start: Any, stop: Any = None, step: Any = 1) -> Iterator[Term]:
    """As `range`, for a positive step."""
    start, stop = (0, start) if stop is None else (start, stop)
    counter = Variable(start)
    for _ in while_true(lambda: counter.value < stop):
        yield (index := counter.value)
        counter.value = index + step
