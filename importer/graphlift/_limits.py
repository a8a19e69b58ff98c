"""The stated limits. Each is read from the environment (`GRAPHLIFT_MAX_NODES`, …) and can be assigned to."""

from __future__ import annotations

import os
from contextlib import suppress
from dataclasses import dataclass, fields
from pathlib import Path

from graphlift.errors import InputError, LimitError

_MEANINGS = {
    "nesting": "levels of nested subgraphs and functions",
    "nodes": "nodes after inlining",
    "tensor_bytes": "bytes in one tensor",
    "folded_bytes": "bytes in a folded constant",
    "memory": "bytes of tensors alive in one run",
    "iterations": "loop iterations",
    "unpacked_bytes": "bytes unpacked from an archive",
}


def _usable_memory(groups: Path = Path("/sys/fs/cgroup"), membership: Path = Path("/proc/self/cgroup")) -> int:
    """The machine's memory, or less where a container or any other control group of this process is held to less."""
    amounts = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else 1 << 40]
    for line in membership.read_text("utf-8", "surrogateescape").splitlines() if membership.exists() else ():
        _, controllers, group = line.split(":", 2)
        own = Path(group.lstrip("/"))
        # Version 2 names no controller, and version 1 has a tree for each.
        name = {"": "memory.max", "memory": "memory.limit_in_bytes"}.get(controllers)
        for folder in (own, *own.parents) if name else ():
            with suppress(OSError, ValueError):  # a group may have no such file, or "max" in it
                amounts.append(int(Path(groups, controllers, folder, str(name)).read_bytes()))
    return min(amounts)


# Past this, the system would end the process before any limit was named.
_RAM = _usable_memory()


@dataclass(slots=True)
class Limits:
    nesting: int = 32
    nodes: int = 5_000_000
    tensor_bytes: int = min(16 << 30, _RAM // 2)
    folded_bytes: int = 1 << 30
    memory: int = min(64 << 30, _RAM * 3 // 4)
    iterations: int = 1_000_000
    unpacked_bytes: int = 16 << 30

    def check(self, name: str, amount: int) -> None:
        """Refuse an `amount` that is past the limit called `name`."""
        if amount > (limit := getattr(self, name)):
            raise LimitError(
                f"{amount:,} {_MEANINGS[name]} is past the limit of {limit:,}; "
                f"raise it with GRAPHLIFT_MAX_{name.upper()} or graphlift.limits.{name}"
            )


def _from_environment() -> Limits:
    chosen = {}
    for field in fields(Limits):
        if text := os.environ.get(variable := f"GRAPHLIFT_MAX_{field.name.upper()}"):
            try:
                chosen[field.name] = int(float(text))
            except (ValueError, OverflowError):
                raise InputError(f"{variable} must be a number, not {text!r}") from None
    return Limits(**chosen)


limits = _from_environment()


def out_of_memory(error: MemoryError) -> LimitError:
    """NumPy's message gives the tensor's shape. The limits that would have caught it first are named too."""
    return LimitError(
        f"out of memory{f' ({error})' if str(error) else ''}: the system gave less than the limits allow, which is "
        f"{limits.tensor_bytes:,} bytes for a tensor (GRAPHLIFT_MAX_TENSOR_BYTES) and {limits.memory:,} for a run "
        "(GRAPHLIFT_MAX_MEMORY)"
    )
