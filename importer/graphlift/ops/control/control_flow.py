"""Structured control flow, and the checks that stop a run."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

from graphlift._limits import limits
from graphlift.errors import LimitError, OpError, RunError
from graphlift.ir import Array, Graph, Type, Value, dtypes, trace
from graphlift.ir.tracing import as_value, as_values, current_origin, current_scope
from graphlift.ir.types import join
from graphlift.ops.core.definition import Op, Traits, Values, check, opaque
from graphlift.ops.core.evaluation import Runnable, run_state

Replay = Callable[[Graph, Sequence[Value]], list[Value]]

# True while a loop's functions are traced, for ops that must give something new on each pass.
in_loop: ContextVar[bool] = ContextVar("in_loop", default=False)
_depth: ContextVar[int] = ContextVar("depth", default=0)


@contextmanager
def nested(is_loop: bool = False) -> Iterator[None]:
    """One more level of subgraphs or function calls."""
    token, looping = _depth.set(_depth.get() + 1), in_loop.set(is_loop or in_loop.get())
    try:
        limits.check("nesting", _depth.get())
        yield
    except RecursionError:  # possible only if the user has raised the nesting limit
        raise LimitError("it is nested deeper than Python's stack allows; raise sys.setrecursionlimit too") from None
    finally:
        _depth.reset(token)
        in_loop.reset(looping)


@opaque(effect=True, whole=True)
def assertion(condition: Array, *data: Array, message: str = "") -> Sequence[Array]:
    """Stop the run unless all of `condition` holds. The error shows `message` and the start of each `data`."""
    if not condition.all():
        shown = [x.decode(errors="replace") if isinstance(x, bytes) else str(x) for d in data for x in d.ravel()[:3]]
        raise RunError(" ".join([message or "assertion failed:", *shown]).rstrip(":"))
    return ()


@assertion.rule
def _(condition: Value, *data: Value, message: str) -> list[Type]:
    check(condition.dtype == dtypes.BOOL, f"the condition must be bool, not {condition.type}")
    return []


@opaque(effect=True, containers=True, whole=True)
def fail(*, message: str, types: tuple[Type, ...] = ()) -> Sequence[Array]:
    """Stop the run. It stands for a branch that is ill-typed, and so has results of any `types`."""
    raise RunError(message)


fail.rule(lambda message, types: types)


def cond(predicate: Any, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Values:
    """The results of `then()` if the one-element `predicate` holds, else those of `otherwise()`, as a tuple.

    Only the chosen branch runs. The functions may use any value from outside.
    """
    if current_scope.get() is None and not isinstance(predicate, Value):
        return _as_tuple(then() if predicate else otherwise())
    predicate = _flag(as_value(predicate))
    with nested():
        if predicate.static is not None:
            return tuple(as_values(then() if predicate.static.item() else otherwise()))
        returned: list[list[Value] | OpError] = []
        graphs, outer = trace(*(_recording(branch, returned) for branch in (then, otherwise)))
    sound = [results for results in returned if not isinstance(results, OpError)]
    if not sound:
        raise returned[0]  # type: ignore[misc]
    check(len(sound[0]) == len(sound[-1]), f"the branches have {len(sound[0])} and {len(sound[-1])} results")
    # A value that both branches return unchanged need not be an output of the node.
    fixed = {i: a for i, (a, b) in enumerate(zip(sound[0], sound[-1])) if len(sound) == 2 and a is b}
    varying = [i for i in range(len(sound[0])) if i not in fixed]
    for side, results in enumerate(returned):
        if isinstance(results, OpError):
            graphs[side] = _failing(results, [sound[0][i].type for i in varying], [value.type for value in outer])
        else:
            outputs = {str(position): graphs[side].outputs[str(i)] for position, i in enumerate(varying)}
            graphs[side] = Graph(graphs[side].inputs, outputs, graphs[side].effects)
    fixed.update(zip(varying, COND(predicate, *outer, then=graphs[0], otherwise=graphs[1])))
    return tuple(fixed[i] for i in range(len(fixed)))


def _recording(branch: Callable[[], Any], returned: list[list[Value] | OpError]) -> Callable[[], list[Value]]:
    def record() -> list[Value]:
        try:
            results = as_values(branch())
        except OpError as error:
            returned.append(error)
            return []
        returned.append(results)
        return results

    return record


def _failing(error: OpError, results: list[Type], parameters: list[Type]) -> Graph:
    return trace(lambda *_: fail(message=str(error), types=results), types=parameters)[0][0]


def _flag(value: Value) -> Value:
    is_flag = value.dtype == dtypes.BOOL and value.type.size in (1, None) and not value.type.nest
    check(is_flag, f"a condition must be one bool, not {value.type}")
    return value


def _as_tuple(results: Any) -> tuple[Any, ...]:
    return tuple(results) if isinstance(results, list | tuple) else (results,)


def _choose(predicate: Array, *outer: Any, then: Runnable, otherwise: Runnable) -> Sequence[Any]:
    return then(*outer) if predicate.item() else otherwise(*outer)


COND: Op[Values] = Op("cond", _choose, Traits(containers=True, whole=True))
COND.__doc__ = cond.__doc__


@COND.rule
def _(predicate: Value, *outer: Value, then: Graph, otherwise: Graph) -> list[Type]:
    return [join(a.type, b.type) for a, b in zip(then.outputs.values(), otherwise.outputs.values(), strict=True)]


@COND.rebuilds
def _(replay: Replay, predicate: Value, *outer: Value, then: Graph, otherwise: Graph) -> Values:
    return cond(predicate, lambda: replay(then, outer), lambda: replay(otherwise, outer))


class _Settled:
    """What a loop carried when it was last traced, and the same for the loops within it.

    An outer loop is traced several times. Its inner loops resume from here, or each level would double the work.
    """

    def __init__(self) -> None:
        self.carried: dict[int, Type] = {}
        self._inner: dict[Hashable, _Settled] = {}
        self._met = Counter[Hashable]()

    def inner(self, start: Sequence[Value]) -> _Settled:
        """The record for an inner loop.

        A loop is identified by its origin, the types of its state and its order among similar loops. Confusing two
        loops is harmless: one would only carry more state than it needs.
        """
        likeness = current_origin.get(), *((x.dtype, x.type.nest, x.type.blank, len(x.shape or ())) for x in start)
        self._met[likeness] += 1
        return self._inner.setdefault((likeness, self._met[likeness]), _Settled())

    @contextmanager
    def tracing(self) -> Iterator[None]:
        self._met.clear()
        token = _enclosing.set(self)
        try:
            with nested(is_loop=True):
                yield
        finally:
            _enclosing.reset(token)


_enclosing: ContextVar[_Settled | None] = ContextVar("enclosing", default=None)


def while_loop(condition: Callable[..., Any], body: Callable[..., Any], state: Sequence[Any]) -> Values:
    """Replace `state` by `body(*state)` for as long as `condition(*state)` holds, and return it as a tuple.

    The functions may use any value from outside. They are called a few times, until the state's types settle.
    """
    start = [as_value(value) for value in state]
    # Start by assuming that no state changes, and carry only what turns out to. The rest stays constant in the loop.
    earlier = (_enclosing.get() or _Settled()).inner(start)
    carried = assumed = {i: join(start[i].type, type) for i, type in earlier.carried.items()}

    def with_fixed(function: Callable[..., Any], values: Sequence[Value]) -> list[Value]:
        return as_values(function(*{**dict(enumerate(start)), **dict(zip(carried, values))}.values()))

    def advance(*values: Value) -> list[Value]:
        following[:] = with_fixed(body, values)
        check(len(following) == len(start), f"the loop has {len(start)} variables, but its body gives {len(following)}")
        return [following[i] for i in carried]

    following: list[Value] = []
    while True:
        try:
            with earlier.tracing():
                (test, step), outer = trace(lambda *v: with_fixed(condition, v), advance, types=list(carried.values()))
        except OpError as error:
            if carried is not assumed:
                raise
            # The body is ill-typed for the initial state. That is an error only if the loop runs at least once.
            cond(as_values(condition(*start))[0], partial(fail, message=str(error)), lambda: ())
            return tuple(start)
        changed = [i for i, value in enumerate(following) if i in carried or value is not start[i]]
        settled = {i: join(carried.get(i, start[i].type), following[i].type) for i in changed}
        if settled == carried:
            break
        carried = earlier.carried = settled
    inputs = [*(start[i] for i in carried), *outer]
    if current_scope.get() is None and not any(isinstance(value, Value) for value in (*state, *outer)):
        inputs, start = [value.static for value in inputs], list(state)  # type: ignore[misc]
    results = dict(zip(carried, WHILE(*inputs, condition=test, body=step)))
    return tuple(results.get(i, value) for i, value in enumerate(start))


def _repeat(*inputs: Any, condition: Runnable, body: Runnable) -> Sequence[Any]:
    values, state = list(inputs), run_state.get()
    while condition(*values)[0].item():
        state["iterations"] = state.get("iterations", 0) + 1
        limits.check("iterations", state["iterations"])
        following = body(*values)
        values[: len(following)] = following
    return values


WHILE: Op[Values] = Op("while_loop", _repeat, Traits(containers=True, whole=True))
WHILE.__doc__ = while_loop.__doc__


@WHILE.rule
def _(*inputs: Value, condition: Graph, body: Graph) -> list[Type]:
    (flag,) = condition.outputs.values()
    _flag(flag)
    return [parameter.type for parameter, _ in zip(body.inputs.values(), body.outputs)]


@WHILE.rebuilds
def _(replay: Replay, *inputs: Value, condition: Graph, body: Graph) -> Values:
    start, outer = inputs[: len(body.outputs)], inputs[len(body.outputs) :]
    return while_loop(
        lambda *state: replay(condition, (*state, *outer)), lambda *state: replay(body, (*state, *outer)), start
    )
