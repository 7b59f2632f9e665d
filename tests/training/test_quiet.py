"""The Python API draws no warnings from TensorFlow, even when that was imported first."""

from tests.fresh import run_script

SCRIPT = """
import logging
import tensorflow.compat.v1 as tf
from rltk import agents, settings, training

class Note(logging.Handler):
    def emit(self, record):
        print("TensorFlow warned:", record.getMessage())

tf.get_logger().addHandler(Note(logging.WARNING))
run = settings.RunSettings(logdir="run", steps=8)
own = settings.DQNSettings(warmup=4, batch_size=2, replay_size=8)
driving = settings.AgentSettings(driver="host", eval_episodes=1, eval_max_steps=2)
training.train_agent(agents.DQNAgent(own), run, driving=driving)
training.score_policy("run", training.EnvSource(settings.EnvSettings()), 1)
tf.get_logger().warning("the end")
"""


def test_training_summaries_export_and_loading_are_quiet(tmp_path):
    lines = run_script(SCRIPT, tmp_path)[0].splitlines()
    assert [line for line in lines if "warned" in line] == ["TensorFlow warned: the end"]
