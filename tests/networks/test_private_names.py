"""rltk uses private names of its dependencies. This says which one an upgrade took."""

import importlib
import operator

import pytest
import sonnet as snt
import tensorflow.compat.v1 as tf

NAMES = {
    "keras.src.layers.layer": "Layer",
    "tensorflow.compat.v2": "__internal__.eager_context.eager_mode Graph._create_op_internal"
    " Operation._add_control_inputs Operation._get_control_flow_context Operation._update_input",
    "tensorflow.compiler.tf2xla.python.xla": "optimization_barrier",
    "tensorflow.python.client.session": "_python_session_create_counter.get_cell",
    "tensorflow.python.ops.control_flow_util": "GraphOrParentsInXlaContext",
    "tensorflow.python.framework.op_callbacks": "add_op_callback remove_op_callback",
    "tensorflow.python.ops.control_flow_v2_func_graphs": "ControlFlowFuncGraph WhileBodyFuncGraph",
    "tf_keras.api._v1.keras.__internal__.legacy.layers": "dense Dense._is_legacy_layer",
    "tf_keras.api._v1.keras.__internal__.legacy.rnn_cell": "LSTMCell",
    "tf_keras.src.backend": "_SEED_GENERATOR get_default_graph_uid_map",
    "tf_keras.src.engine.base_layer": "Layer",
    "tf_keras.src.engine.base_layer_utils": "call_context",
    "tf_keras.src.engine.input_layer": "InputLayer",
}


@pytest.mark.parametrize("module", NAMES)
def test_modules_still_have_their_names(module):
    found = importlib.import_module(module)
    for name in NAMES[module].split():
        assert operator.attrgetter(name)(found) is not None, name


def test_objects_still_have_their_attributes():
    import tf_keras
    from tf_keras.src.engine import base_layer_utils

    layer = vars(tf_keras.layers.Dense(1))
    assert {"_callable_losses", "_trainable_weights", "_non_trainable_weights"} <= layer.keys()
    assert "call_context_args" in base_layer_utils.call_context()._state
    assert snt.Linear.__call__.__module__ == "sonnet.src.utils", "signatures.as_written needs this"
    assert "__getattribute__" not in vars(tf.Module), "interception.py would hide TensorFlow's own"
