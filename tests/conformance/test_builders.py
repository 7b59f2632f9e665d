"""What every builder promises, checked on the cases of every package."""

import functools
import inspect
import re

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

import rltk
from tests.conformance import modes
from tests.conformance.harness import BATCH_SIZES, DTYPES, all_cases
from tests.support import run_python

CASES = {str(case): case for case in all_cases()}
TOLERANCES = {"float32": 2e-4, "float64": 1e-9}
BUILDER_PACKAGES = ("bottlenecks", "graph", "losses", "networks", "returns", "sampling")
# Public functions that do not turn tensors into tensors. Their own packages test them.
NOT_BUILDERS = {
    "add_metric",
    "checked_arguments",
    "enable_sonnet",
    "flatten_nest",
    "freeze_collection",
    "maybe_freeze_updates",
    "moving_average",
    "moving_summary",
    "parameter_summaries",
    "scope_variables",
    "state_variable",
    "update_target",
}

every_case = pytest.mark.parametrize("case", CASES.values(), ids=CASES)


@functools.cache
def reference(label, dtype):
    return modes.run_eagerly(CASES[label], dtype)


def assert_matches_reference(results, case, dtype):
    assert results
    for batch, arrays in results.items():
        for position, (actual, expected) in enumerate(
            zip(arrays, reference(str(case), dtype)[batch], strict=True)
        ):
            where = f"{case} in {dtype}, batch {batch}, output {position}"
            assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), where
            tolerance = TOLERANCES[dtype]
            np.testing.assert_allclose(
                actual, expected, tolerance, tolerance, equal_nan=False, err_msg=where
            )


@every_case
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("run", [modes.run_in_graph, modes.run_as_function, modes.run_with_xla])
def test_results_match_eager_mode(run, dtype, case):
    assert_matches_reference(run(case, dtype), case, dtype)


def test_results_match_without_v2_behaviour(tmp_path):
    run_python("-m", modes.__name__, tmp_path / "results.npz")
    saved = modes.load(tmp_path / "results.npz")
    for label, case in CASES.items():
        for dtype in DTYPES:
            assert_matches_reference(saved[label, dtype], case, dtype)


@every_case
@pytest.mark.parametrize("dtype", DTYPES)
def test_results_have_the_precision_of_the_inputs(dtype, case):
    arrays = reference(str(case), dtype)[1]
    assert arrays
    if any(array.dtype == dtype for array in case.arrays(dtype, 1).values()):
        assert {array.dtype.name for array in arrays if array.dtype.kind == "f"} <= {dtype}


@every_case
def test_name_opens_a_scope(case):
    with tf.Graph().as_default() as graph:
        case.build(placeholders(case.arrays("float32", 1)), name="chosen")
    assert any(op.name.startswith("chosen/") for op in graph.get_operations())


@every_case
def test_a_wrong_rank_is_refused_by_name(case):
    arrays = case.arrays("float32", BATCH_SIZES[0])
    for argument in arrays.keys() - case.any_rank:
        array = arrays[argument]
        changes = [array[..., None], array.flat[0]]
        messages = [refusal(case, arrays | {argument: changed}) for changed in changes]
        assert any(messages), f"`{argument}` is accepted at any rank"
        for message in filter(None, messages):
            # Of two arguments that disagree, the later one is blamed.
            blamed = re.match(rf"{case.builder.__name__}: `(\w+)` must be .+, got .+", message)
            assert blamed and blamed[1] in [*arrays, *case.options], message


def test_every_public_builder_has_a_case():
    functions = {
        name
        for package in (getattr(rltk, name) for name in BUILDER_PACKAGES)
        for name in package.__all__
        if inspect.isfunction(getattr(package, name))
    }
    covered = {case.builder.__name__ for case in CASES.values()}
    assert functions - covered == NOT_BUILDERS


def test_every_case_has_its_own_label():
    assert [str(case) for case in all_cases()] == list(CASES)


def placeholders(arrays):
    return {name: tf.placeholder(array.dtype, array.shape) for name, array in arrays.items()}


def refusal(case, arrays):
    """The message with which the builder refuses these inputs, if it does."""
    with tf.Graph().as_default():
        try:
            case.build(placeholders(arrays))
        except ValueError as error:
            return str(error)
    return None
