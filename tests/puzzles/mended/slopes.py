"""Stands in for kernels/slopes.py once its faults are mended."""

from planted import __getattr__

__all__ = ["__getattr__"]
