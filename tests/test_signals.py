"""The first signal stops a run when it is safe, and the second stops it at once."""

import multiprocessing
import os
import signal
import subprocess
import sys
import time

import pytest

from rltk.signals import StopSignals, children_ignore_ctrl_c
from tests.fresh import output_of, start_script
from tests.runs.toy import train
from tests.support import result_of, saved_state, start_python, wait_for

ENDLESS_CALL = """
import pathlib
import tensorflow.compat.v1 as tf
from tests.runs.toy import train

def spin(job, step):
    if step > 10:
        with tf.Graph().as_default(), tf.Session() as session:
            endless = tf.while_loop(lambda x: x < 2, lambda x: x * 0, [1])
            pathlib.Path("spinning").touch()
            session.run(endless)

raise SystemExit(train("run", on_step=spin))
"""
ENDLESS_CONSTRUCTOR = """
import time
from rltk.signals import children_ignore_ctrl_c

with children_ignore_ctrl_c():
    print(flush=True)
    time.sleep(600)
"""


def test_a_second_signal_ends_a_call_that_never_returns_to_python(tmp_path):
    process = start_script(ENDLESS_CALL, tmp_path)
    try:
        assert wait_for((tmp_path / "spinning").exists, process.is_alive), output_of(tmp_path)[1]
        time.sleep(0.5)
        os.kill(process.pid, signal.SIGTERM)
        assert wait_for(lambda: "as soon as" in output_of(tmp_path)[1], process.is_alive)
        os.kill(process.pid, signal.SIGINT)
        process.join(60)
        assert process.exitcode == 130
    finally:
        process.kill()
    assert saved_state(tmp_path / "run")["step"] == 10
    assert train(tmp_path / "run") == 0 and result_of(tmp_path / "run")["total"] == 210


def test_a_second_ctrl_c_ends_a_constructor_that_never_returns():
    process = start_python("-c", ENDLESS_CONSTRUCTOR)
    try:
        process.stdout.readline()
        for _ in range(2):
            time.sleep(0.3)
            process.send_signal(signal.SIGINT)
        assert process.wait(60) in (130, -signal.SIGINT)
    finally:
        process.kill()


def test_ctrl_c_during_a_constructor_is_not_lost():
    with pytest.raises(KeyboardInterrupt), children_ignore_ctrl_c():
        signal.raise_signal(signal.SIGINT)
    with StopSignals() as signals:
        with children_ignore_ctrl_c():
            signal.raise_signal(signal.SIGINT)
        assert signals.received == signal.SIGINT
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_children_outlive_ctrl_c_and_their_signals_are_their_own():
    script = "import os, signal; os.kill(os.getpid(), signal.SIGINT)"
    fork = multiprocessing.get_context("fork")
    with StopSignals() as signals, children_ignore_ctrl_c():
        assert subprocess.run([sys.executable, "-c", script]).returncode == 0
        for number, status in ((signal.SIGINT, 0), (signal.SIGTERM, -signal.SIGTERM)):
            child = fork.Process(target=signal.raise_signal, args=[number])
            child.start()
            child.join()
            assert child.exitcode == status
    assert not signals.received
