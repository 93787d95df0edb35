"""Finds wrong results in deep-learning libraries and in your own kernels, with no tolerance to choose."""

from ulpfuzz.accuracy import Undecided, assert_accurate
from ulpfuzz.commands import check, explain, fuzz, judge
from ulpfuzz.lib._engine import UnableError, UsageError
from ulpfuzz.results import Accuracy, CallVerdict, DTypeRow, Element, Finding, Report, Unjudged

__all__ = [
    "Accuracy",
    "CallVerdict",
    "DTypeRow",
    "Element",
    "Finding",
    "Report",
    "UnableError",
    "Undecided",
    "Unjudged",
    "UsageError",
    "assert_accurate",
    "check",
    "explain",
    "fuzz",
    "judge",
]
