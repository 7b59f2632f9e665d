"""One short run of each classifier, which must learn."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from PIL import Image

from experiments import adversarial, enas, few_shot
from tests.support import metrics_of, result_of


def run(command, folder, flags, *more):
    assert command.main([f"--logdir={folder / 'run'}", *flags.split(), *more]) == 0
    return result_of(folder / "run")


def bars(folder, count):
    """Noise, with a bright row or column whose folder is its class."""
    rng = np.random.RandomState(0)
    for name in ("row", "column"):
        (folder / name).mkdir(parents=True)
        for index in range(count):
            image = rng.randint(60, size=(8, 8), dtype=np.uint8)
            image[rng.randint(8)] = 255
            Image.fromarray(image if name == "row" else image.T).save(
                folder / name / f"{index}.png"
            )
    return f"--data={folder}"


@pytest.mark.slow
def test_the_enas_controller_finds_better_architectures_than_chance(tmp_path):
    flags = "--image_size=8 --layers=2 --width=4 --batch_size=16 --steps=300 --warmup=100"
    flags += " --controller_rate=0.02 --learning_rate=0.02"
    result = run(enas, tmp_path, flags, bars(tmp_path / "bars", 100))
    assert result["accuracy"] > max(result["uniform_accuracy"], 0.8)
    assert result["best_architecture"] in (tmp_path / "run/architectures.csv").read_text()


@pytest.mark.slow
def test_maml_beats_training_from_scratch(tmp_path):
    flags = "--image_size=12 --width=8 --ways=3 --batch_size=2 --steps=800"
    result = run(few_shot, tmp_path, flags, "--norotate", "--eval_episodes=150")
    assert result["accuracy"] > result["scratch_accuracy"] + 2 * result["accuracy_stderr"]


def test_a_robust_classifier_is_trained_scored_and_exported(tmp_path):
    flags = "--image_size=8 --width=4 --batch_size=16 --steps=150 --learning_rate=0.01"
    flags += " --eval_attack_steps=5 --eval_restarts=2 --log_every=50"
    data = bars(tmp_path / "bars", 60)
    assert run(adversarial, tmp_path, flags, data)["robust_accuracy"] > 0.9
    assert float(metrics_of(tmp_path / "run")[-1]["top1_error"]) < 0.1
    # An attacker who may change everything must win.
    result = run(adversarial, tmp_path, flags, data, "--eval_radius=1")
    assert result["accuracy"] > 0.9 and result["robust_accuracy"] == 0
    classifier = tf.compat.v2.saved_model.load(str(tmp_path / "run/classifier"))
    image = np.zeros((1, 8, 8, 1), np.float32)
    image[0, 3] = 1
    logits = classifier.signatures["serving_default"](images=image)["logits"]
    assert result["classes"][np.argmax(logits)] == "row"
