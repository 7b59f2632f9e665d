"""Compare examples/gpt2.py with the transformers library: greedy tokens, and speed with a cache."""

import statistics
import sys
import time

from benchmarks.runners import Peer, PeerSettings
from rltk.errors import UserError
from rltk.settings import run_command

TRANSFORMERS = Peer("transformers", "transformers", ("transformers", "torch==2.13.0"))
PROMPTS = (
    "The meaning of life is",
    "Reinforcement learning is a way to",
    "In 1969, the first people to walk on the Moon",
    "def fibonacci(n):",
    "Once upon a time, in a small village by the sea, there lived",
)
LENGTH = 40


def run(settings: PeerSettings) -> None:
    from examples import gpt2

    print(TRANSFORMERS.set_up(settings.folder))
    folder = gpt2.fetch("distilbert/distilgpt2")
    for threads in (1, 2):
        generate = gpt2.make_generator(folder, LENGTH, threads, temperature=0.0)
        job = {"folder": str(folder), "prompts": PROMPTS, "length": LENGTH, "threads": threads}
        ours, theirs = [], []
        for _ in range(settings.repeats):
            peer = TRANSFORMERS.run(settings.folder, job)[0]
            generate(peer["prompts"][0])
            start = time.perf_counter()
            tokens = [generate(prompt) for prompt in peer["prompts"]]
            ours.append(time.perf_counter() - start)
            theirs.append(peer["seconds"])
            if tokens != peer["tokens"]:
                raise UserError(f"the tokens differ: {tokens} against {peer['tokens']}")
        speeds = [len(PROMPTS) * LENGTH / statistics.median(x) for x in (ours, theirs)]
        print(f"{threads} threads, equal tokens: rltk {speeds[0]:.1f}/s, peer {speeds[1]:.1f}/s")


if __name__ == "__main__":
    sys.exit(run_command(run, [PeerSettings], about=__doc__))
