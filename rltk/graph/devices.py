"""Placing an agent on the device that `--device` names."""

import contextlib
import os
import re
from collections.abc import Callable, Iterator
from typing import Any

import tensorflow.compat.v1 as tf

from rltk.errors import UserError

_HOST = "/device:CPU:0"


def device_name(text: str) -> str:
    """TensorFlow's name for a device such as `gpu` or `/GPU:1`; empty for the usual CPU."""
    match = re.fullmatch(r"/?(?:device:)?([a-z_]+)(?::(\d{1,2}))?", text.strip() or "cpu", re.I)
    if not match:
        raise UserError(f"--device={text}: expected a name such as GPU:0")
    kind, index = match[1].upper(), int(match[2] or 0)
    # A session makes as many logical CPU devices as its graph needs.
    if kind != "CPU":
        # Otherwise the first session on a GPU, or eager mode, would take all of its memory.
        os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
        found = [x.name.removeprefix("/physical_device:") for x in tf.config.get_visible_devices()]
        if index >= len(tf.config.get_visible_devices(kind)):
            raise UserError(f"--device={text}: TensorFlow sees only {', '.join(found)}")
    name = f"/device:{kind}:{index}"
    return "" if name == _HOST else name


@contextlib.contextmanager
def placed_on(device: str, compiled: bool) -> Iterator[None]:
    """Builds on `device`. Local variables, which hold replay, stay on the host unless `compiled`.

    One XLA loop cannot span two devices.
    """
    with contextlib.ExitStack() as stack:
        if device:
            stack.enter_context(tf.device(device))
        if device and not compiled:
            stack.enter_context(tf.variable_creator_scope(_keep_local_on_host))
        yield
    if compiled and "GPU" in device:
        variables = tf.global_variables() + tf.local_variables()
        if names := [x.op.name for x in variables if x.dtype.base_dtype == tf.int32]:
            raise UserError(
                f"a compiled loop keeps all its variables on one device, but {names[0]} is int32, "
                "which TensorFlow cannot keep on a GPU; use --driver=host"
            )


def _keep_local_on_host(create: Callable[..., tf.Variable], **kwargs: Any) -> tf.Variable:
    is_local = tf.GraphKeys.LOCAL_VARIABLES in (kwargs.get("collections") or ())
    with tf.device(_HOST if is_local else ""):
        return create(**kwargs)
