"""One short run of each generator, which must learn."""

import numpy as np
import pytest

from experiments import char_rnn, seqgan
from tests.support import result_of, saved_state


def run(command, folder, flags, *more):
    assert command.main([f"--logdir={folder / 'run'}", *flags.split(), *more]) == 0
    return result_of(folder / "run")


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


@pytest.mark.slow
def test_seqgans_rewards_lower_the_oracle_loss_of_an_untrained_generator(tmp_path):
    flags = f"{SEQGAN} --vocabulary=6 --oracle_examples=500 --likelihood_steps=0 --steps=80"
    # A faster generator overshoots, and then swings back against the discriminator.
    flags += " --discriminator_steps=40 --discriminator_rate=0.01 --policy_rate=0.01"
    result = run(seqgan, tmp_path, flags, "--learning_rate=0")
    assert result["oracle_loss"] < 0.7 * result["likelihood_oracle_loss"]
    # Likelihood's weights have stood still, and the lagging ones began as they did.
    state = saved_state(tmp_path / "run")
    still, lagging, moved = (
        np.concatenate([state[x].ravel() for x in sorted(state) if is_weight(x, name)])
        for name in ("likelihood", "lagging", "generator")
    )
    assert 0 < np.linalg.norm(moved - lagging) < 0.3 * np.linalg.norm(moved - still)
