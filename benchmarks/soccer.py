"""Train the four agents of `experiments.dpiqn` at soccer, and print a Markdown table.

Each exported policy plays fresh games. Its predictions of the other players' actions in those
games are set beside always guessing each player's commonest action there. The area under the curve
is the mean training return over the whole run. Runs are kept.
"""

import statistics
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

import rltk
from benchmarks.scores import read_metrics, train
from rltk.settings import Settings, run_command, setting

# Each game's recipe, and the arguments of its environment.
_GAMES: dict[str, tuple[str, dict[str, Any]]] = {
    "1v1": ("dpiqn_soccer", {}),
    "switching": ("dpiqn_soccer_switching", {"opponent": "switching"}),
    "2v2": ("dpiqn_soccer_2v2", {"team_size": 2}),
}


class SoccerSettings(Settings):
    """The benchmark."""

    seeds: tuple[int, ...] = setting((3, 4, 5, 6, 7), "The seeds to run.", minimum=0)
    teams: str = setting("switching,2v2", "The games to play: 1v1, switching or 2v2.")
    methods: str = setting("dpiqn,drpiqn,dqn,drqn", "The agents to train.")
    games: int = setting(10_000, "Games that each policy plays.", minimum=1)
    folder: str = setting("runs/soccer", "Where the run folders go.")
    jobs: int = setting(2, "Runs at a time.", minimum=1)


def _play(policy_path: Path, options: dict[str, Any], games: int, seed: int) -> dict[str, float]:
    import tensorflow as tf

    env, policy = rltk.envs.Soccer(**options), tf.saved_model.load(str(policy_path))
    keys = rltk.graph.split_key(rltk.graph.make_key(2**30 + seed), env.max_episode_steps + 1)
    state, observation = env.reset(keys.pop(), games)
    memory = tf.repeat(policy.signatures["initial_state"]()["state"], games, 0)
    playing, rewards, actions, guesses = np.ones(games, bool), np.zeros(games), [], []
    for time, key in enumerate(keys):
        outputs = policy.signatures["serving_default"](
            observation=observation, first=tf.fill([games], time == 0), state=memory
        )
        result = env.step(state, outputs["action"], key)
        if "other_logits" in outputs:
            roles = [result.info[name] for name in sorted(env.info_specs, reverse=True)]
            actions.append(np.concatenate(roles, 1)[playing])
            guesses.append(np.argmax(outputs["other_logits"], 2)[playing])
        rewards += playing * result.reward.numpy()
        playing &= ~result.terminated.numpy()
        state, observation, memory = result.state, result.observation, outputs["next_state"]
    scores = {"reward": rewards.mean()}
    if actions:
        taken = np.concatenate(actions)
        scores["accuracy"] = (np.concatenate(guesses) == taken).mean()
        scores["commonest"] = np.mean([np.bincount(own).max() / len(own) for own in taken.T])
    return scores


def _score(teams: str, method: str, seed: int, settings: SoccerSettings) -> dict[str, float]:
    folder, (recipe, options) = Path(settings.folder, teams, method), _GAMES[teams]
    # The games below are the score, so the run's own evaluation is cut short.
    if not train(recipe, seed, folder, f"--method={method}", "--eval_episodes=1"):
        return {}
    run = folder / f"seed-{seed}"
    curve = [float(row["episode_return"]) for row in read_metrics(run) if row["episode_return"]]
    return _play(run / "policy", options, settings.games, seed) | {"area": statistics.mean(curve)}


def _summary(scores: list[dict[str, float]], name: str) -> str:
    """Every seed's score, then their mean and its standard error."""
    values = [score[name] for score in scores if score]
    cells = ", ".join(f"{score[name]:.3f}" if score else "failed" for score in scores)
    if len(values) < 2:
        return cells
    error = statistics.stdev(values) / len(values) ** 0.5
    return f"{cells} ({statistics.mean(values):.3f} ± {error:.3f})"


def _run(settings: SoccerSettings) -> None:
    rows = [(t, m) for t in settings.teams.split(",") for m in settings.methods.split(",")]
    print("| Game | Method | Final reward | Area under the curve | Accuracy | Commonest action |")
    print("| --- | --- | --- | --- | --- | --- |")
    with ProcessPoolExecutor(settings.jobs) as pool:
        runs = [[pool.submit(_score, *row, s, settings) for s in settings.seeds] for row in rows]
        for row, futures in zip(rows, runs, strict=True):
            scores = [future.result() for future in futures]
            cells = [
                _summary(scores, name) if any(name in score for score in scores) else ""
                for name in ("reward", "area", "accuracy", "commonest")
            ]
            print(f"| {' | '.join([*row, *cells])} |", flush=True)


if __name__ == "__main__":
    sys.exit(run_command(_run, [SoccerSettings], about=__doc__))
