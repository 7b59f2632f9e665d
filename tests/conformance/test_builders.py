"""What every builder promises, checked on the cases of every package."""

import inspect
import re

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

import rltk
from tests.conformance import modes
from tests.conformance.harness import BATCH_SIZES, all_cases
from tests.fresh import run_script

CASES = all_cases()
TOLERANCES = {"float32": 1e-4, "float64": 1e-9}
BUILDER_PACKAGES = ("bottlenecks", "graph", "losses", "networks", "returns", "sampling")
BUILDER_PACKAGES += ("adversarial", "sequences", "swarm")
# Public functions that act on variables, collections, nests or shapes. Their packages test them.
NOT_BUILDERS = {
    "adversarial.scale_pixels",
    "graph.adapt",
    "graph.after_running",
    "graph.best_effort_shape",
    "graph.checked_arguments",
    "graph.enable_sonnet",
    "graph.fisher_product",
    "graph.freeze_collection",
    "graph.make_key",
    "graph.map_leaves",
    "graph.maybe_freeze_updates",
    "graph.moving_average",
    "graph.moving_summary",
    "graph.parameter_summaries",
    "graph.periodic_target_update",
    "graph.periodically",
    "graph.scope_variables",
    "graph.state_variable",
    "graph.trust_region_step",
    "graph.update_target",
    "graph.where_rows",
    "losses.maml",
    "networks.add_metric",
    "networks.enable_layers",
    "networks.flatten_nest",
    "networks.with_image_layout",
    "sequences.rollout_rewards",
    "sequences.seqgan_losses",
    "sequences.train_char_rnn",
    "sequences.train_seqgan",
}

# The quick tests compile these, which have a scan, a loop, a sort and a draw between them.
XLA_SAMPLE = (
    "losses.a2c",
    "bottlenecks.nearest_code",
    "swarm.draw_companions",
    "sampling.categorical",
)

every_case = pytest.mark.parametrize("title", CASES)


@every_case
@pytest.mark.parametrize("setting", modes.SETTINGS, ids=str)
def test_results_match_eager_mode(setting, title):
    assert_matches_eager_mode(setting.run(CASES[title]), title, setting)


@pytest.mark.parametrize(
    "title", [pytest.param(x, marks=() if x in XLA_SAMPLE else pytest.mark.slow) for x in CASES]
)
@pytest.mark.parametrize("setting", modes.XLA_SETTINGS, ids=str)
def test_compiled_results_match_eager_mode(setting, title):
    assert_matches_eager_mode(setting.run(CASES[title]), title, setting)


@pytest.mark.slow
def test_results_match_without_v2_behaviour_and_draw_no_warning(tmp_path):
    script = "from tests.conformance import modes; modes.save_without_v2_behaviour('results.npz')"
    _, log = run_script(script, tmp_path)
    saved = modes.load(tmp_path / "results.npz")
    for title in CASES:
        assert_matches_eager_mode(saved[title], title, modes.V1_SETTING)
    # `disable_v2_behavior` itself warns, before the first title.
    assert "WARNING:tensorflow" not in log[log.index(next(iter(CASES))) :]


@every_case
@pytest.mark.parametrize("dtype", TOLERANCES)
def test_results_have_the_precision_of_the_inputs(dtype, title):
    case = CASES[title]
    results = modes.reference(title, dtype)[1].outputs
    if any(array.dtype == dtype for array in case.arrays(dtype, 1).values()):
        assert {array.dtype.name for array in results if array.dtype.kind == "f"} <= {dtype}


@every_case
def test_name_opens_a_scope(title):
    case = CASES[title]
    graph = build_graph(case, case.arrays("float32", 1), name="chosen")
    names = [op.name for op in graph.get_operations() if op.inputs]
    assert any(name.startswith("chosen/") for name in names)


@pytest.mark.parametrize(
    "title", [x for x, case in CASES.items() if case.arrays("float32", 1).keys() - case.any_rank]
)
def test_a_wrong_rank_is_refused_by_name(title):
    case = CASES[title]
    arrays = case.arrays("float32", BATCH_SIZES[0])
    for argument in sorted(arrays.keys() - case.any_rank):
        changes = [arrays[argument].flat[0], arrays[argument][..., None]]
        messages = (refusal(case, arrays | {argument: changed}) for changed in changes)
        message = next(filter(None, messages), f"`{argument}` is accepted at any rank")
        # Of two arguments that disagree, the later one is blamed.
        blamed = re.match(rf"{case.builder.__name__}: `(\w+)` must be .+, got .+", message)
        assert blamed and blamed[1] in [*arrays, *case.options], message


def test_every_public_builder_has_a_case():
    functions = {
        f"{package}.{name}"
        for package in BUILDER_PACKAGES
        for name in getattr(rltk, package).__all__
        if inspect.isfunction(getattr(getattr(rltk, package), name))
    }
    covered = {title.partition("-")[0] for title in CASES}
    assert functions - covered - NOT_BUILDERS == set()
    assert functions >= NOT_BUILDERS | set(XLA_SAMPLE)


def assert_matches_eager_mode(results, title, setting):
    tolerance = TOLERANCES[setting.dtype]
    for batch in setting.batch_sizes:
        outputs, gradients = modes.reference(title, setting.dtype)[batch]
        references = outputs + gradients if setting.gradients else outputs
        arrays = results[batch].outputs + results[batch].gradients
        for position, (actual, expected) in enumerate(zip(arrays, references, strict=True)):
            where = f"{title} in {setting.dtype}, batch {batch}, output {position}"
            assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), where
            np.testing.assert_allclose(
                actual, expected, tolerance, tolerance, equal_nan=False, err_msg=where
            )


def build_graph(case, arrays, **options):
    with tf.Graph().as_default() as graph:
        inputs = {name: tf.placeholder(array.dtype, array.shape) for name, array in arrays.items()}
        case.build(inputs, **options)
    return graph


def refusal(case, arrays):
    """The message with which the builder refuses these inputs, if it does."""
    try:
        build_graph(case, arrays)
    except ValueError as error:
        return str(error)
    return None
