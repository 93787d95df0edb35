"""TensorFlow's functions, for survey.py, with calls of each raw op that are made up from its definition."""

from __future__ import annotations

import functools
import inspect
import itertools
import re
from collections.abc import Callable, Iterator
from typing import Any

import tensorflow as tf
from tensorflow.python.framework import op_def_registry

import array_survey
from tensorflow_conventions import Given, Guess, Tensor, convention

RAW_OPS = "tf.raw_ops."
# An op's definition does not state ranks. The learner keeps the calls that are accepted.
RANKS = (2, 4, 1, 3, 5, 0)
INDEX_RANKS = (1, 0, 2)
PREFERRED_DTYPES = (
    "float32",
    "int32",
    "int64",
    "complex64",
    "bool",
    "float64",
    "complex128",
    "uint8",
    "float16",
)
QUANTIZED = ("quint8", "qint8", "qint32")
PLAIN_ATTRIBUTES = {
    "int": 1,
    "float": 0.5,
    "bool": False,
    "string": "a",
    "shape": [2, 2],
    "func": Given("function"),
    "tensor": Given("constant"),
    "list(shape)": [[2, 2]],
    "list(type)": [{"dtype": "float32"}],
    "list(float)": [0.5],
    "list(string)": ["a"],
    "list(func)": [Given("function")],
}

apis = array_survey.apis
standing = array_survey.standing


def dtype_of(attribute: Any, is_index: bool) -> str:
    allowed = [tf.as_dtype(each).name for each in attribute.allowed_values.list.type]
    if attribute.HasField("default_value") and attribute.default_value.type:
        return str(tf.as_dtype(attribute.default_value.type).name)
    preferred = PREFERRED_DTYPES[1 if is_index else 0 :] + QUANTIZED
    return next((each for each in preferred if each in allowed or not allowed), None) or str(allowed[0])


def plain_attribute(attribute: Any, guess: Guess) -> Any:
    if attribute.type == "type":
        name = dtype_of(attribute, False)
        return Given(f"{name}_type") if name in QUANTIZED else {"dtype": name}
    if attribute.allowed_values.list.s:
        return attribute.allowed_values.list.s[0].decode()
    if attribute.type == "list(int)":
        return [1] * max(attribute.minimum, guess.rank)
    if attribute.type == "int" and attribute.has_minimum:
        return max(attribute.minimum, 1)
    return PLAIN_ATTRIBUTES.get(attribute.type)


def plain_input(dtype: str, guess: Guess) -> Any:
    if dtype == "string":
        return "a" if guess.index_rank == 0 else ["1", "2"]
    if dtype.startswith("int"):
        return Tensor(dtype, [2] * guess.index_rank, 0, 1)
    if dtype in PREFERRED_DTYPES:
        return Tensor(dtype, [2] * guess.rank, 0.25, 1 if dtype in ("bool", "uint8") else 0.75)
    if dtype in ("resource", "variant"):
        return Given("variable" if dtype == "resource" else "dataset")
    # Python's integers become any dtype that the op fixes.
    return Given(f"{dtype}_rank{guess.rank if guess.rank in (2, 4) else 1}") if dtype in QUANTIZED else 1


def arguments_of(definition: Any, ranks: tuple[int, int]) -> dict[str, Any]:
    attributes = {each.name: each for each in definition.attr}
    inferred = set()
    arguments: dict[str, Any] = {}
    for each in definition.input_arg:
        inferred |= {each.type_attr, each.number_attr, each.type_list_attr}
        dtype = tf.as_dtype(each.type).name if each.type else "float32"
        if each.type_attr:
            dtype = dtype_of(attributes[each.type_attr], bool(re.search("ind|idx", each.type_attr, re.I)))
        guess = Guess(*ranks, dtype)
        plain = plain_input(dtype, guess)
        if each.number_attr or each.type_list_attr:
            plain = [plain] * (2 if each.number_attr else 1)
        arguments[each.name] = convention(definition.name, each.name, guess, plain)
    for each in definition.attr:
        guess = Guess(*ranks, each.type)
        plain = None if each.HasField("default_value") else plain_attribute(each, guess)
        value = None if each.name in inferred else convention(definition.name, each.name, guess, plain)
        if value is not None:
            arguments[each.name] = value
    return arguments


def encoded(value: Any) -> Any:
    if isinstance(value, Tensor):
        return {"tensor": value.dtype, "shape": value.shape, "low": value.low, "high": value.high}
    if isinstance(value, Given):
        return {"given": value.name}
    return [encoded(each) for each in value] if isinstance(value, list) else value


def calls_of(api: str) -> Iterator[dict[str, Any]]:
    definition = op_def_registry.get(api.removeprefix(RAW_OPS))
    # Eager execution does not support reference arguments.
    if definition is None or any(each.is_ref for each in (*definition.input_arg, *definition.output_arg)):
        return
    # Python's wrapper takes the inputs first, and renames some.
    parameters = inspect.signature(getattr(tf.raw_ops, definition.name)).parameters
    python_names = dict(zip((each.name for each in definition.input_arg), parameters))
    seen: list[dict[str, Any]] = []
    for ranks in itertools.product(RANKS, INDEX_RANKS):
        arguments = arguments_of(definition, ranks)
        if arguments in seen:
            continue
        seen.append(arguments)
        keywords = {python_names.get(name, name): encoded(each) for name, each in arguments.items()}
        yield {
            "kin": api,
            "of": api,
            "source": "signature",
            "arguments": [],
            "keywords": keywords,
            "applied": [],
        }


def examples(surveyed: list[dict[str, Any]]) -> list[Callable[[], Iterator[dict[str, Any]]]]:
    return [functools.partial(calls_of, each["api"]) for each in surveyed if each["api"].startswith(RAW_OPS)]
