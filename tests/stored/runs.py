"""A tiny run of every command, and the user's files that they read.

`format-N/` holds their folders as the release that introduced that format wrote them. Never
rewrite those. For a new format or command, `python -m tests.stored.runs` adds the missing folders.
"""

import contextlib
import importlib
import io
import shutil
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

STORED = Path(__file__).parent
_AGENT = "--hidden=4 --eval_every=0 --eval_episodes=1 --eval_max_steps=5"
_REPLAY = f"{_AGENT} --batch_size=4 --warmup=4 --replay_size=32"
_ROLLOUT = f"{_AGENT} --num_envs=2 --rollout_length=2"
_HOST_PENDULUM = f"{_REPLAY} --driver=host"
_PICTURES = "--data=pictures --image_size=8 --width=2 --batch_size=2"
FLAGS = {
    "abstraction": "--data=steps.npz --hidden=4 --latent_size=2 --refit_steps=2 --batch_size=8",
    "actor_critic": f"{_ROLLOUT} --driver=host --core=gru --features=4",
    "adversarial": f"{_PICTURES} --eval_attack_steps=1 --eval_restarts=1",
    "char_rnn": "--data=text.txt --hidden=4 --embedding=2 --length=4 --sample_length=3",
    "ddpg": _HOST_PENDULUM,
    "dpiqn": f"{_REPLAY} --branch_width=4 --method=drpiqn --prioritized --driver=host",
    "dqn": f"{_REPLAY} --keep_best --validation_episodes=1 --huber_delta=1",
    "enas": f"{_PICTURES} --layers=1 --warmup=2",
    "few_shot": f"{_PICTURES} --ways=2 --queries=1 --batch_size=1 --eval_episodes=2",
    "gmm": "--data=points.csv --components=2 --starts=1 --tolerance=0",
    "impala": _ROLLOUT,
    "offline": "--data=steps.npz --method=cql --hidden=4 --batch_size=4 --eval_every=4",
    "paint": "--data=pictures --image_size=8 --actor_width=4 --brush=disc --strokes_per_step=1"
    " --episode_length=1 --num_envs=8 --batch_size=2 --replay_size=8",
    "ppo": f"{_ROLLOUT} --epochs=1 --minibatches=2 --normalize_observations",
    "pqn": f"{_ROLLOUT} --epochs=1 --minibatches=2 --driver=host",
    "r2d2": f"{_REPLAY} --num_envs=1 --train_every=2 --features=4 --burn_in=1 --trace_length=2"
    " --driver=host",
    "sac": _HOST_PENDULUM,
    "seqgan": "--data=text.txt --hidden=2 --embedding=2 --length=3 --batch_size=2 --rollouts=1"
    " --likelihood_steps=2 --discriminator_steps=2",
    "swarm": "--walkers=4 --horizon=3 --eval_episodes=9 --nogif --driver=host",
    "td3": _HOST_PENDULUM,
    "tqc": f"{_HOST_PENDULUM} --quantiles=3",
    "trpo": f"{_ROLLOUT} --epochs=1 --minibatches=1 --driver=host",
    "vq": "--data=pictures --patch_size=4 --hidden=4 --codebook_size=4 --batch_size=4",
}
STEPS = 8
_TEXT = "un été\nà la mer\nla mer\nun an\n" * 4


def command(name):
    return importlib.import_module(f"experiments.{name}").main


def write_inputs(name, untidy):
    """Writes run.cfg and the data into the working folder, perhaps as people save them."""
    flags = [*FLAGS[name].split(), f"--steps={STEPS}", "--checkpoint_every=0"]
    points = [f"{i * i % 17},{i % 5 + i / 8}" for i in range(60)]
    if untidy:
        flags = [
            "# My run",
            "",
            *(f"{x.partition('=')[0].upper()}{''.join(x.partition('=')[1:])} " for x in flags),
        ]
        Path("run.cfg").write_text("\r\n".join(flags), "utf-8-sig")
        Path("points.csv").write_text("\r\n".join(["X,Y", *points, "", ""]), "utf-8-sig")
        Path("text.txt").write_text(_TEXT.replace("\n", "\r\n") + "\r\n", "utf-16")
    else:
        Path("run.cfg").write_text("\n".join(flags))
        Path("points.csv").write_text("\n".join(["x,y", *points]))
        Path("text.txt").write_text(_TEXT, "utf-8")
    for index in range(18):
        folder = Path("pictures", str(index % 6))
        folder.mkdir(parents=True, exist_ok=True)
        image = Image.fromarray(np.uint8(np.arange(192).reshape(8, 8, 3) * (index + 1) % 256))
        if untidy:
            (folder / "Thumbs.db").write_bytes(b"\0")
            image.convert("RGBA").save(folder / f"{index}.PNG")
        else:
            image.save(folder / f"{index}.png")
    shutil.copy(STORED / "transitions-1.npz", "steps.npz")


if __name__ == "__main__":
    from rltk.runs.checkpoints import FORMAT

    for name in FLAGS:
        if not (folder := STORED / f"format-{FORMAT}" / name).exists():
            with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
                write_inputs(name, untidy=False)
                with contextlib.redirect_stdout(io.StringIO()):
                    assert command(name)(["--flagfile=run.cfg", "--logdir=run"]) == 0
                # Pictures and events are never read again, and one policy stands for all.
                unread = ["*.png", "events*", "episodes", ".lock", "classifier"]
                unread += [] if name == "dqn" else ["policy*"]
                shutil.copytree("run", folder, ignore=shutil.ignore_patterns(*unread))
