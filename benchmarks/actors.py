"""Measure how IMPALA grows with its Ray actors, and what an unroll costs. Use an idle machine."""

import statistics
import time
from typing import Any

import gymnasium

from benchmarks.runners import run_rltk

_SLEEP_SECONDS = 0.005
_STEPS_PER_ACTOR = 3_000
_COSTED_STEPS = 160_000


class Sleeping(gymnasium.Wrapper):
    """Stands for a simulator that waits on another program."""

    def step(self, action: Any) -> Any:
        time.sleep(_SLEEP_SECONDS)
        return super().step(action)


def _speed(actors: int) -> float:
    flags = {"env_wrapper": "benchmarks.actors:Sleeping", "num_envs": 1, "rollout_length": 20}
    run = run_rltk("impala", flags | {"actors": actors, "steps": actors * _STEPS_PER_ACTOR})
    speed, lag = run.result["steps_per_second"], float(run.rows[-1]["policy_lag"])
    print(f"{actors} sleeping: {speed:,.0f} steps/s, with a lag of {lag:.1f} updates", flush=True)
    return speed


def _print_costs(recipe: str) -> None:
    """One actor and the learner take turns, so the rest of an unroll's time is its transfer."""
    result, rows, _ = run_rltk("impala", {"flagfile": recipe, "actors": 1, "steps": _COSTED_STEPS})
    whole = 1000 * result["train_seconds"] / result["updates"]
    actor, learner = (
        1000 * statistics.mean(float(row[f"{part}_seconds"]) for row in rows)
        for part in ("actor", "learner")
    )
    print(
        f"{recipe}: an unroll of {result['steps'] // result['updates']} steps takes {actor:.1f} ms "
        f"to play, {learner:.1f} to learn from and {whole - actor - learner:.1f} to transfer"
    )


if __name__ == "__main__":
    alone = _speed(1)
    print(f"Ratio: {_speed(8) / alone:.1f}")
    for name in ("impala_cartpole.cfg", "impala_minatar_breakout.cfg"):
        _print_costs(name)
