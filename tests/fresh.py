"""Scripts in processes that have imported TensorFlow and nothing else.

They are forked from one server, so only the first waits for the import. To test what a command
does as it starts, use `tests.support.run_python`. Children import this file, so it stays light.
"""

import multiprocessing
import os
import runpy
from pathlib import Path

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["tensorflow.compat.v1"])
_RERUN = """
import inspect, re, sys
import pytest
import tensorflow.compat.v1 as tf

class Keep:
    def pytest_collection_modifyitems(self, items):
        items[:] = [item for item in items if {keep}]

{setup}
sys.stdout = sys.stderr
sys.exit(int(pytest.main({arguments}, [Keep()])))
"""


def start_script(source, folder, **environment):
    """Starts `source` in `folder`, where it leaves its output for `output_of`."""
    Path(folder, "script.py").write_text(source)
    process = _CONTEXT.Process(target=_execute, args=[str(folder), environment])
    process.start()
    return process


def output_of(folder):
    """What the last script in `folder` wrote, as `(stdout, stderr)`."""
    return tuple(Path(folder, name).read_text() for name in ("script.out", "script.err"))


def run_script(source, folder, **environment):
    """Runs `source`, which must succeed, and gives its `(stdout, stderr)`."""
    process = start_script(source, folder, **environment)
    try:
        process.join(timeout=600)
    finally:
        process.kill()
    assert process.exitcode == 0, output_of(folder)[1]
    return output_of(folder)


def run_optimized(command, flags, folder):
    """Runs a command's module with the compiler that users get, which suits long compiled runs."""
    source = f"from {command.__name__} import main; raise SystemExit(main({flags}))"
    return run_script(source, folder, XLA_FLAGS="")


def rerun_tests(paths, keep, folder, setup="", **environment):
    """Runs again, after the code `setup`, each test `item` for which the code `keep` is true."""
    arguments = ["-q", "-p", "no:cacheprovider", *map(str, paths)]
    source = _RERUN.format(keep=keep, setup=setup, arguments=arguments)
    assert " passed" in run_script(source, folder, **environment)[1]


def _execute(folder, environment):
    os.environ.update(environment)
    os.chdir(folder)
    # As in a script of its own, and not as the fork server's child.
    multiprocessing.set_start_method(None, force=True)
    for descriptor, name in ((1, "script.out"), (2, "script.err")):
        with open(name, "w") as file:
            os.dup2(file.fileno(), descriptor)
    runpy.run_path(os.path.abspath("script.py"), run_name="__main__")
