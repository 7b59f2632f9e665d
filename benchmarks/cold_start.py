"""Time a new process from its start to a solved CartPole, for rltk and both peers.

All train the same PPO, and then play 100 greedy episodes. The steps double until those average
475. The time is that of the one process that got there, exit included. Use an idle machine.
"""

import sys
from pathlib import Path
from typing import Any

from benchmarks.runners import Peer, PeerSettings, run_rltk
from benchmarks.workloads import PPO, REJAX, SB3
from rltk.settings import run_command

_SOLVED = 475
_STEPS = [25_600 * 2**doubling for doubling in range(5)]
_FLAGS = PPO | {"rollout_length": 64, "epochs": 10, "gamma": 0.98, "gae_lambda": 0.9}
_FLAGS |= {
    "learning_rate": 1e-3,
    "entropy_weight": 0.0,
    "policy_init_scale": 1.0,
    "eval_episodes": 100,
}


def _attempt(side: Peer | str, flags: dict[str, Any], folder: Path) -> tuple[dict[str, Any], float]:
    if isinstance(side, Peer):
        return side.run(folder, {"method": "ppo", "flags": flags, "threads": 1})
    result, _, seconds = run_rltk("ppo", flags | {"driver": side})
    return result, seconds


def run(settings: PeerSettings) -> None:
    print("; ".join(peer.set_up(settings.folder) for peer in (SB3, REJAX)))
    for seed in range(settings.repeats):
        for side in ("compiled", "host", SB3, REJAX):
            for steps in _STEPS:
                flags = _FLAGS | {"seed": seed, "steps": steps}
                result, seconds = _attempt(side, flags, settings.folder)
                if (score := result["eval_return_mean"]) >= _SOLVED:
                    break
            print(
                f"{side.name if isinstance(side, Peer) else f'rltk {side}'}, seed {seed}: "
                f"{score:.1f} after {steps:,} steps and {seconds:.1f} s, "
                f"{result['train_seconds']:.1f} s of it training",
                flush=True,
            )


if __name__ == "__main__":
    sys.exit(run_command(run, [PeerSettings], about=__doc__))
