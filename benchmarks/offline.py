"""Offline learning and hindsight replay: their scores, and CQL beside d3rlpy's.

Example: python -m benchmarks.offline --parts=cartpole,d3rlpy

Each seed learns from data of its own. Runs are kept, so an interrupted benchmark resumes.
"""

import statistics
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.papers import recipe_and_flags
from benchmarks.runners import Peer, PeerSettings, as_words, time_rltk
from benchmarks.scores import train
from experiments import evaluate
from rltk.data import write_transitions
from rltk.errors import UserError
from rltk.offline import load_dataset
from rltk.settings import run_command, setting
from rltk.settings.values import names_in

D3RLPY = Peer("d3rlpy", "d3rlpy", ("d3rlpy",))
# d3rlpy's CQL copies its target network, and holds out no rows.
_CQL = {"env": "CartPole-v1", "steps": 10_000, "hidden": (64, 64), "batch_size": 128, "held_out": 0}
_CQL |= {"learning_rate": 1e-3, "target_every": 100, "target_tau": 1, "conservative_weight": 1}
_CQL |= {"eval_episodes": 30, "eval_every": 0}

Scores = Iterator[tuple[str, float]]


class OfflineBenchmark(PeerSettings):
    """The benchmark."""

    parts: str = setting("halfcheetah,cartpole,d3rlpy,bits,fetch", "Which to run.")
    seeds: tuple[int, ...] = setting((3, 4, 5), "Of the data and the runs.")
    folder_of_runs: str = setting(
        "runs/papers", "Where the run folders go, as in benchmarks.papers."
    )


def _trained(recipe: str, seed: int, folder: Path, *flags: str) -> dict[str, Any]:
    if not (result := train(recipe, seed, folder, *flags)):
        raise UserError(f"the run in {folder} failed")
    return result


def _halfcheetah(_: OfflineBenchmark, home: Path, seed: int) -> Scores:
    recipe, flags = recipe_and_flags("sac_HalfCheetah")
    sac = _trained(recipe, seed, home / "sac_HalfCheetah", *flags)
    run, expert = home / "sac_HalfCheetah" / f"seed-{seed}", home / f"expert-{seed}.npz"
    for method in ("bc", "td3bc", "iql"):
        result = _trained(
            "offline_mujoco", seed, home / method, f"--method={method}", f"--data={run}"
        )
        yield f"HalfCheetah replay, {method}", result["eval_return_mean"]
    yield "HalfCheetah replay, the data", result["data_return_mean"]
    if not expert.exists():
        evaluate.main(
            [f"--logdir={run}", "--eval_episodes=30", "--seed=1000", f"--record={expert}"]
        )
    result = _trained("offline_mujoco", seed, home / "expert_bc", "--method=bc", f"--data={expert}")
    yield "HalfCheetah expert, bc", result["eval_return_mean"]
    yield "HalfCheetah expert, SAC itself", sac["eval_return_mean"]


def _cartpole_data(home: Path, seed: int) -> Path:
    """The replay of a DQN that has only begun to learn."""
    if not (path := home / f"cartpole-{seed}.npz").exists():
        _trained(
            "dqn", seed, home / "dqn_short", "--steps=15000", "--eval_every=0", "--hidden_norm=none"
        )
        dataset = load_dataset(home / "dqn_short" / f"seed-{seed}")
        spaces = dataset.spec.observation_space, dataset.spec.action_space
        write_transitions(path, dataset.columns, spaces=spaces)
    return path


def _cartpole(_: OfflineBenchmark, home: Path, seed: int) -> Scores:
    data = f"--data={_cartpole_data(home, seed)}"
    for method in ("bc", "cql"):
        result = _trained(
            "offline_cartpole", seed, home / f"cartpole_{method}", f"--method={method}", data
        )
        yield f"CartPole replay, {method}", result["eval_return_mean"]
    yield "CartPole replay, the data", result["data_return_mean"]


def _d3rlpy(settings: OfflineBenchmark, home: Path, seed: int) -> Scores:
    """Needs an idle machine."""
    D3RLPY.set_up(settings.folder)
    flags = _CQL | {"data": str(_cartpole_data(home, seed).resolve()), "seed": seed}
    theirs = D3RLPY.run(settings.folder, {"method": "cql", "flags": flags, "threads": 1})[0]
    ours = _trained("offline", seed, home / "cartpole_peer", "--method=cql", *as_words(flags))
    yield "CartPole replay, d3rlpy's CQL", theirs["eval_return_mean"]
    yield "CartPole replay, rltk's CQL with its settings", ours["eval_return_mean"]
    yield "Updates a second, d3rlpy", theirs["updates"] / theirs["train_seconds"]
    yield "Updates a second, rltk", time_rltk("offline", flags | {"method": "cql"}).steps_per_second


def _bits(_: OfflineBenchmark, home: Path, seed: int) -> Scores:
    for kind in ("future", "none"):
        result = _trained("dqn_bitflip", seed, home / f"bits_{kind}", f"--hindsight={kind}")
        yield f"20 bits, % solved, --hindsight={kind}", 100 * result["eval_info/is_success"]


def _fetch(_: OfflineBenchmark, home: Path, seed: int) -> Scores:
    result = _trained("sac_fetch_reach", seed, home / "fetch")
    yield "FetchReach, % solved", 100 * result["eval_info/is_success"]


_PARTS = {
    x.__name__.removeprefix("_"): x for x in (_halfcheetah, _cartpole, _d3rlpy, _bits, _fetch)
}


def _run(settings: OfflineBenchmark) -> None:
    if unknown := set(names_in(settings.parts)) - _PARTS.keys():
        raise UserError(f"--parts: there is no {min(unknown)}")
    (home := Path(settings.folder_of_runs)).mkdir(parents=True, exist_ok=True)
    rows: dict[str, list[float]] = {}
    for part in names_in(settings.parts):
        for seed in settings.seeds:
            for name, score in _PARTS[part](settings, home, seed):
                rows.setdefault(name, []).append(score)
    for name, scores in rows.items():
        cells = "; ".join(f"{score:,.0f}" for score in scores)
        print(f"| {name} | {cells} | {statistics.mean(scores):,.0f} |")


if __name__ == "__main__":
    sys.exit(run_command(_run, [OfflineBenchmark], about=__doc__))
