"""One short run of each generator and classifier, which must learn."""

import numpy as np
import tensorflow.compat.v1 as tf
from PIL import Image

from experiments import adversarial, char_rnn, enas, few_shot, seqgan
from tests.support import metrics_of, result_of, saved_state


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


def test_a_character_model_beats_the_trigram_and_continues_a_prompt(tmp_path):
    (tmp_path / "text.txt").write_text("aaaaé.aaaab," * 60, "utf-16")
    flags = "--hidden=24 --length=16 --batch_size=8 --steps=150 --learning_rate=0.02"
    flags += " --temperature=0 --prompt=b,aaaaé --stop=,"
    result = run(char_rnn, tmp_path, flags, f"--data={tmp_path / 'text.txt'}")
    assert result["bits_per_char"] < 0.7 * result["trigram_bits_per_char"]
    assert (tmp_path / "run/sample.txt").read_text("utf-8") == "b,aaaaé.aaaab,"


SEQGAN = "--hidden=8 --embedding=4 --batch_size=16 --rollouts=2 --length=4 --log_every=10"


def test_seqgan_writes_sequences_like_the_users(tmp_path):
    (tmp_path / "lines.txt").write_text("the cat sat\r\n\r\na dog ran off\r\n" * 40)
    flags = f"{SEQGAN} --learning_rate=0.1 --likelihood_steps=80 --discriminator_steps=10"
    run(seqgan, tmp_path, flags, "--steps=100", f"--data={tmp_path / 'lines.txt'}")
    lines = (tmp_path / "run/samples.txt").read_text().splitlines()
    assert np.isin(lines, ["the cat sat", "a dog ran off"]).mean() > 0.9


def is_weight(name, network):
    return name.startswith(network) and "Adam" not in name


def test_seqgans_rewards_lower_the_oracle_loss_of_an_untrained_generator(tmp_path):
    flags = f"{SEQGAN} --vocabulary=6 --oracle_examples=500 --likelihood_steps=0 --steps=80"
    flags += " --discriminator_steps=40 --discriminator_rate=0.01 --policy_rate=0.03"
    result = run(seqgan, tmp_path, flags, "--learning_rate=0")
    assert result["oracle_loss"] < 0.7 * result["likelihood_oracle_loss"]
    # Likelihood's weights have stood still, and the lagging ones began as they did.
    state = saved_state(tmp_path / "run")
    still, lagging, moved = (
        np.concatenate([state[x].ravel() for x in sorted(state) if is_weight(x, name)])
        for name in ("likelihood", "lagging", "generator")
    )
    assert 0 < np.linalg.norm(moved - lagging) < 0.3 * np.linalg.norm(moved - still)


def test_the_enas_controller_finds_better_architectures_than_chance(tmp_path):
    flags = "--image_size=8 --layers=2 --width=4 --batch_size=16 --steps=300 --warmup=100"
    flags += " --controller_rate=0.02 --learning_rate=0.02"
    result = run(enas, tmp_path, flags, bars(tmp_path / "bars", 100))
    assert result["accuracy"] > max(result["uniform_accuracy"], 0.8)
    assert result["best_architecture"] in (tmp_path / "run/architectures.csv").read_text()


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
