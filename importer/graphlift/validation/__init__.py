"""Comparing two runs of a model, tensor by tensor."""

from graphlift.validation.converting import convert
from graphlift.validation.reports.report import Report
from graphlift.validation.validator import validate

__all__ = ["Report", "convert", "validate"]
