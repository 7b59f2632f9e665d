"""Run commands with no flags at all, and print how long each took. Name some, or none for all."""

import subprocess
import sys
import tempfile
import time

from rltk.__main__ import COMMANDS

if __name__ == "__main__":
    failures = 0
    for name in sys.argv[1:] or sorted(COMMANDS.keys() - {"evaluate", "plot", "sweep"}):
        with tempfile.TemporaryDirectory() as folder:
            started = time.perf_counter()
            words = [sys.executable, "-m", f"experiments.{name}", f"--logdir={folder}"]
            done = subprocess.run(words, capture_output=True, text=True)
        last = (done.stderr if done.returncode else done.stdout).strip().rpartition("\n")[2]
        print(f"{name}, {time.perf_counter() - started:.0f} s: {last}", flush=True)
        failures += bool(done.returncode)
    sys.exit(failures)
