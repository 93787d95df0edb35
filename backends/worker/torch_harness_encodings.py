"""What bindings call to make sparse, nested and quantized operands, and to read such results.

A reproducer copies these functions, so they follow the rules in shared_transforms.py.
"""
