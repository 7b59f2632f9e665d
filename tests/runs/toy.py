"""The least job that has state, metrics and a product, for testing the run loop."""

import numpy as np
import tensorflow.compat.v1 as tf

from rltk.files import write_text
from rltk.graph import state_variable
from rltk.runs import Job, run_job
from rltk.runs.variables import VariableStore
from rltk.settings import RunSettings, Schedule, Settings, run_command, setting


class ToySettings(Settings):
    """The toy."""

    size: int = setting(200, "Numbers in its state.")
    learning_rate: Schedule = setting(1.0, "Unused.")


class Toy(Job):
    """Adds each step's number to its state. `on_step` and `on_finish` let a test step in."""

    products = ("sample.txt",)

    def __init__(self, size=200, on_step=None, on_finish=None):
        self.on_step, self.on_finish = on_step, on_finish
        variables = [state_variable("step"), state_variable("sums", [size], local=True)]
        self.store = VariableStore(variables)

    def start(self, session):
        self.session = session

    def advance(self, until):
        state = self.store.read(self.session)
        steps = np.arange(state["step"], until) + 1
        self.store.write(self.session, {"step": until, "sums": state["sums"] + steps.sum()})
        if self.on_step:
            self.on_step(self, until)
        return until, {"loss": (float(steps.sum()), len(steps))}

    def finish(self, folder):
        if self.on_finish:
            self.on_finish(self, folder)
        total = int(self.store.read(self.session)["sums"][0])
        write_text(folder / "sample.txt", f"{total}\n")
        return {"total": total}

    # The loop holds rltk's own jobs to stricter rules than a user's.
    finish.__module__ = "rltk.toy"


class UsersToy(Toy):
    """Writes its product without rltk's help."""

    products = ("sums.npy",)

    def finish(self, folder):
        np.save(folder / "sums.npy", self.session.run(tf.local_variables()[0]))
        return {}


def train(folder, *flags, job=Toy, name="toy", group=ToySettings, **hooks):
    """Runs the toy as a command, and returns the exit status."""

    def run(run, own):
        run_job(name, lambda: job(own.size, **hooks), run, [own])

    defaults = RunSettings.with_defaults(steps=20, log_every=5, checkpoint_every=10)
    return run_command(run, [defaults, group], [f"--logdir={folder}", *flags])


def everything_in(folder):
    """Every file, hidden ones included."""
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
