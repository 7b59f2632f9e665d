import atexit
import gc
import os
import shutil
import tempfile

import pytest

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
# A run of the tests starts without compiled programs, and leaves none behind.
if "RLTK_CACHE" not in os.environ:
    os.environ["RLTK_CACHE"] = tempfile.mkdtemp(prefix="rltk-programs-")
    atexit.register(shutil.rmtree, os.environ["RLTK_CACHE"], ignore_errors=True)
# The first option is rltk's own. Together the others cut compiling, which is most of a short run,
# to about a third, but large networks then run several times slower: see `fresh.run_optimized`.
# `XLA_FLAGS= pytest` tests with the compiler that users get.
os.environ.setdefault(
    "XLA_FLAGS",
    "--xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold=100000000"
    ",xla_cpu_disable_new_fusion_emitters=true"
    " --xla_backend_optimization_level=0 --xla_cpu_parallel_codegen_split_count=1",
)

# Imported first, since it sets options that TensorFlow reads only once.
import tensorflow.compat.v1 as tf

import rltk.training  # noqa: F401


def pytest_collection_finish():
    # TensorFlow's modules never die, and tracing makes objects far faster than usual.
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(autouse=True, scope="session")
def no_curves():
    """Drawing is a tenth of a short run. Runs in processes of their own still draw."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("rltk.runs.loop.draw_curve", lambda *_: None)
        yield


@pytest.fixture
def session():
    """A session on a fresh default graph."""
    with tf.Graph().as_default(), tf.Session() as session:
        tf.set_random_seed(0)
        yield session
