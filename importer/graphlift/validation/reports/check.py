"""What was found of one tensor."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from graphlift.errors import printable
from graphlift.validation.comparing.comparison import Difference

Status = Literal["pass", "rounding", "inherited", "fail", "unchecked"]


@dataclass
class Check:
    """One tensor, compared after a whole run (`cumulative`) and computed from the reference's inputs (`isolated`)."""

    name: str
    node: str = ""
    op: str = ""
    cumulative: Difference | None = None
    isolated: Difference | None = None
    status: Status = "unchecked"
    note: str = ""
    nodes: tuple[str, ...] = ()  # for a failure, all that lie between it and the tensors that were compared before
    agreement: float | None = None  # in a lossy comparison, the share of top classes or labels that are the same

    @property
    def difference(self) -> Difference | None:
        """The one that decided the status."""
        return self.isolated if self.isolated and not self.isolated.passes else self.cumulative or self.isolated

    def __str__(self) -> str:
        where = f"node {self.node!r} ({self.op}), " if self.op else ""
        return printable(
            f"{where}tensor {self.name!r}: {'; '.join(map(str, filter(None, [self.difference, self.note])))}"
        )
