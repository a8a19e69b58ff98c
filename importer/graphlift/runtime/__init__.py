"""Plans a graph once, and runs it."""

from graphlift.runtime.executor import Executor

__all__ = ["Executor"]
