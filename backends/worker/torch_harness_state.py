"""What bindings call to drive optimizers, schedulers and layers over several steps.

A reproducer copies these functions, so they follow the rules in shared_transforms.py.
"""
