"""The vq command, and the quantiser inside an agent."""

import numpy as np
import pytest
import sonnet as snt
import tensorflow.compat.v1 as tf
from PIL import Image

from experiments import dqn, vq
from rltk.bottlenecks import Quantizer
from rltk.networks import add_metric
from tests.support import assert_same_state, metrics_of, result_of, saved_state

SMALL = ["--hidden=32", "--batch_size=8", "--codebook_size=16", "--learning_rate=0.01"]


def train(folder, *flags):
    assert vq.main([f"--logdir={folder}", *SMALL, *flags]) == 0
    return result_of(folder)


@pytest.mark.parametrize(("mode", "codebooks"), [("hard", 1), ("soft", 1), ("blocks", 5)])
def test_each_mode_learns_the_shapes_that_stand_in_for_mnist(
    tmp_path, monkeypatch, mode, codebooks
):
    monkeypatch.setattr("rltk.data.labelled.has_mnist", lambda: False)
    result = train(tmp_path, f"--mode={mode}", "--steps=400", "--eval_every=200")
    # The mean image has an error of 0.1.
    assert result["mse"] < 0.035 and result["perplexity"] > 4
    assert (result["bits_per_image"], result["codebook_size"]) == (320, 16)
    assert "--data=shapes" in (tmp_path / "flags.cfg").read_text()
    assert float(metrics_of(tmp_path)[-1]["validation_mse"]) < 0.035
    with np.load(tmp_path / "codes.npz") as saved:
        assert saved["codebook"].shape[:2] == (codebooks, 16) and saved["index"].size == 400 * 80
    assert all((tmp_path / name).exists() for name in ("reconstructions.png", "code_use.png"))


@pytest.mark.slow
def test_a_small_colour_folder_resumes_exactly_until_it_changes(tmp_path, capsys):
    folder = tmp_path / "images"
    folder.mkdir()
    for index, pixels in enumerate(np.random.default_rng(0).integers(256, size=(4, 9, 13, 3))):
        Image.fromarray(pixels.astype(np.uint8)).save(folder / f"{index}.png")
    flags = [f"--data={folder}", "--patch_size=2", "--mode=soft"]
    train(tmp_path / "whole", *flags, "--steps=9")
    for steps in (4, 9):
        train(tmp_path / "parts", *flags, f"--steps={steps}")
    assert_same_state(tmp_path / "whole", tmp_path / "parts")
    Image.new("RGB", (5, 5)).save(folder / "2.png")
    assert vq.main([f"--logdir={tmp_path / 'parts'}", *SMALL, *flags]) == 2
    assert "the data have changed" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--image_size=30"], "does not divide"),
        (["--batch_size=65536", "--codebook_size=65536"], "GiB of memory"),
        (["--learning_rate=1e30"], "was NaN or infinite"),
    ],
)
def test_mistakes_give_one_message(tmp_path, capsys, flags, message):
    assert vq.main([f"--logdir={tmp_path}", "--data=shapes", *SMALL, *flags]) == 2
    assert message in capsys.readouterr().err
    assert not list(tmp_path.glob("checkpoints/*"))


def quantized_network(observation, num_outputs, is_training, key):
    quantizer = Quantizer(8, decay=0.9, restart_below=0.03)
    code = quantizer(snt.Linear(4)(observation), is_training, key)
    tf.losses.add_loss(code.loss)
    add_metric("perplexity", code.perplexity)
    return snt.Linear(num_outputs)(code.quantized)


@pytest.mark.slow
def test_a_quantiser_learns_inside_an_agent(tmp_path):
    """The example in docs/extending.md does the same under the compiled driver."""
    flags = [f"--logdir={tmp_path}", "--driver=host", "--env=tests.support:Chain"]
    flags += [f"--network={__name__}:quantized_network", "--steps=2000", "--warmup=100"]
    flags += ["--gamma=0.5", "--epsilon=1", "--learning_rate=0.01", "--target_every=50"]
    assert dqn.main([*flags, "--batch_size=32", "--eval_every=0", "--log_every=500"]) == 0
    assert result_of(tmp_path)["eval_return_mean"] == 1
    assert float(metrics_of(tmp_path)[-1]["network/perplexity"]) > 3
    # Counts start at 1 each, and settle on one batch: so acting adds nothing to them.
    assert saved_state(tmp_path)["dqn/online/quantizer/counts"].sum() == pytest.approx(32, rel=0.3)
