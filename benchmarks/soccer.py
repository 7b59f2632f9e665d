"""Train the four agents of `experiments.dpiqn` at soccer, and print a Markdown table.

Each exported policy plays fresh games. Its predictions of the other players' actions in those
games are set beside always guessing each player's commonest action there. Runs are kept.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

import rltk
from benchmarks.scores import train
from rltk.settings import Settings, run_command, setting

_RECIPES = {"1v1": "dpiqn_soccer", "2v2": "dpiqn_soccer_2v2"}


class SoccerSettings(Settings):
    """The benchmark."""

    seeds: tuple[int, ...] = setting((0, 1, 2), "The seeds to run.", minimum=0)
    teams: str = setting("1v1,2v2", "The games to play.")
    methods: str = setting("dpiqn,drpiqn,dqn,drqn", "The agents to train.")
    games: int = setting(10_000, "Games that each policy plays.", minimum=1)
    folder: str = setting("runs/soccer", "Where the run folders go.")
    jobs: int = setting(2, "Runs at a time.", minimum=1)


def _play(policy_path: Path, team_size: int, games: int, seed: int) -> dict[str, float]:
    import tensorflow as tf

    env, policy = rltk.envs.Soccer(team_size), tf.saved_model.load(str(policy_path))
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
    folder = Path(settings.folder, teams, method)
    # The games below are the score, so the run's own evaluation is cut short.
    if not train(_RECIPES[teams], seed, folder, f"--method={method}", "--eval_episodes=1"):
        return {}
    return _play(folder / f"seed-{seed}" / "policy", int(teams[0]), settings.games, seed)


def _run(settings: SoccerSettings) -> None:
    rows = [(t, m) for t in settings.teams.split(",") for m in settings.methods.split(",")]
    print("| Game | Method | Mean reward | Prediction accuracy | Commonest action |")
    print("| --- | --- | --- | --- | --- |")
    with ProcessPoolExecutor(settings.jobs) as pool:
        runs = [[pool.submit(_score, *row, s, settings) for s in settings.seeds] for row in rows]
        for row, futures in zip(rows, runs, strict=True):
            scores = [future.result() for future in futures]
            cells = [
                ", ".join(f"{s[name]:.3f}" if s else "failed" for s in scores if name in s or not s)
                for name in ("reward", "accuracy", "commonest")
            ]
            print(f"| {' | '.join([*row, *cells])} |", flush=True)


if __name__ == "__main__":
    sys.exit(run_command(_run, [SoccerSettings], about=__doc__))
