"""Sessions set up for small graphs, and cheap calls into them."""

import math
import os
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf
from tensorflow.core.protobuf import config_pb2, rewriter_config_pb2

from rltk.graph.nests import leaves, pack_leaves
from rltk.graph.products import largest_product
from rltk.graph.types import Nest
from rltk.memory import usable_cores
from rltk.settings.startup import ONEDNN_VARIABLE

_NEED_DEFAULT_EXECUTOR = {"Switch", "RefSwitch", "VariableV2", "EagerPyFunc"}
# With fewer multiplications than this, handing work to a thread costs more than it saves.
_PRODUCTS_FOR_A_THREAD = 2**22
_MOST_THREADS = 8


def open_session(threads: int = 1, *, optimize: bool = True) -> tf.Session:
    """A session on the default graph, whose ops run one after another in the caller's thread.

    It keeps to the CPU, unless an op of the graph was built under `tf.device("/GPU:0")`. It may be
    opened on an empty graph, to load a saved model into.

    Args:
        threads: They share the work inside one op; 0 for every core that this process may use,
            and -1 for as many as suit the job that `run_job` built.
        optimize: Whether TensorFlow rewrites the graph, which pays for ops that run many times.
    """
    config = tf.ConfigProto(
        inter_op_parallelism_threads=-1, intra_op_parallelism_threads=_count_threads(threads)
    )
    ops = tf.get_default_graph().get_operations()
    devices = [tf.DeviceSpec.from_string(name) for name in {op.device for op in ops}]
    cpus = 1 + max((x.device_index or 0 for x in devices if x.device_type == "CPU"), default=0)
    if cpus > 1:
        config.device_count["CPU"] = cpus
    if any(device.device_type not in (None, "CPU") for device in devices):
        # Some ops have no GPU kernel, such as those of int32 variables.
        config.allow_soft_placement = config.gpu_options.allow_growth = True
    else:
        config.device_count["GPU"] = 0
        # This executor halves the cost of a small op, but cannot span devices or run v1 control
        # flow, which a graph that is still empty may yet get.
        if ops and cpus == 1 and not any(op.type in _NEED_DEFAULT_EXECUTOR for op in ops):
            config.experimental.executor_type = "SINGLE_THREADED_EXECUTOR"
    # XLA does its own rewriting, and TensorFlow's would read the whole loop for each new fetch.
    if not optimize or any(map(_is_compiled_call, ops)):
        config.graph_options.rewrite_options.disable_meta_optimizer = True
    # oneDNN's fused dense layer repacks its weights on every call, which costs more than the layer.
    if os.environ.get(ONEDNN_VARIABLE) == "1":
        config.graph_options.rewrite_options.remapping = rewriter_config_pb2.RewriterConfig.OFF
    return tf.Session(config=config)


def _count_threads(wanted: int) -> int:
    if wanted >= 0:
        return wanted or usable_cores()
    # Ray and cluster schedulers give a process its share of the cores in this way.
    share = os.environ.get("OMP_NUM_THREADS", "")
    cores = min(usable_cores(), int(share) if share.isdecimal() and int(share) else math.inf)
    useful = min(largest_product() // _PRODUCTS_FOR_A_THREAD, _MOST_THREADS)
    return int(max(1, min(cores, useful)))


def _is_compiled_call(op: tf.Operation) -> bool:
    if op.type != "StatefulPartitionedCall":
        return False
    attributes = op.node_def.attr
    return "_XlaMustCompile" in attributes and attributes["_XlaMustCompile"].b


def failed_assertion(error: tf.errors.OpError) -> str:
    """The message of the graph's assertion that raised `error`; empty if none did."""
    match = re.search(r"assertion failed: \[(.*)\]", error.message)
    return match[1] if match else ""


def flat_callable(
    session: tf.Session, fetches: Sequence[tf.Tensor], feeds: Sequence[tf.Tensor] = ()
) -> Callable[..., list[np.ndarray]]:
    """A function from arrays of exactly the `feeds`' dtypes to the values of `fetches`."""
    # The public `make_callable` falls back to `Session.run` when it has feeds.
    if not hasattr(session, "_make_callable_from_options"):
        return session.make_callable(list(fetches), list(feeds))
    with session.graph.as_default():
        # A tensor cannot be both fed and fetched.
        fed = {feed.ref() for feed in feeds}
        fetches = [tf.identity(fetch) if fetch.ref() in fed else fetch for fetch in fetches]
    options = config_pb2.CallableOptions(
        feed=[feed.name for feed in feeds], fetch=[fetch.name for fetch in fetches]
    )
    return session._make_callable_from_options(options)


class NestCallable:
    """`flat_callable` for nests, away from the hot loop: it also converts what it is fed."""

    def __init__(self, session: tf.Session, fetches: Nest, feeds: Nest = ()) -> None:
        self._fetches = fetches
        self._dtypes = [feed.dtype.as_numpy_dtype for feed in leaves(feeds)]
        self._call = flat_callable(session, leaves(fetches), leaves(feeds))

    def __call__(self, values: Any = ()) -> Nest:
        arrays = map(np.asarray, leaves(values), self._dtypes)
        return pack_leaves(self._fetches, self._call(*arrays))
