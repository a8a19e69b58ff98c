"""Plans a graph once, and runs it."""

from graphlift.runtime.executor import Executor, plainly

__all__ = ["Executor", "plainly"]
