"""Commands on real Ray, which must stay on loopback and leave no process behind."""

import contextlib
import csv
import ipaddress
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

from experiments import dqn, gmm
from rltk.runs.ray_instance import LOOPBACK_ONLY, NO_REPORTS
from tests.fresh import output_of, run_script, start_script
from tests.support import ROOT, assert_same_state, metrics_of, result_of, saved_state, start_python

pytestmark = pytest.mark.slow

IMPALA = "--env=tests.runs.ray_support:Cue --actors=2 --hidden=8 --features=8"
IMPALA += " --num_envs=4 --rollout_length=5 --eval_every=0 --eval_episodes=20 --log_every=200"
IMPALA += ' --core=lstm --auxiliary={"cue":2} --optimizer=adam --learning_rate=0.01'
LEARN = """
import os
from experiments.impala import main
os.environ.pop("CUDA_VISIBLE_DEVICES", None)
raise SystemExit(main({}))
"""
# `ray start` refuses a second node under LOOPBACK_ONLY, and without that it looks for an outside
# interface. So only its own process is told otherwise, and given the address.
JOIN = """
from ray._private import ray_constants, services
from ray.scripts.scripts import main
ray_constants.ENABLE_RAY_CLUSTER = True
services.get_node_ip_address = lambda address=None: "127.0.0.1"
main()
"""


@pytest.fixture(scope="module", autouse=True)
def fork_server(tmp_path_factory):
    """Started before any `home`, so that it is not taken for a process that a test left behind."""
    run_script("", tmp_path_factory.mktemp("server"))


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Ray keeps a token here. Every process that a test starts inherits it, and so is known."""
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setenv("MPLCONFIGDIR", str(Path(tempfile.gettempdir(), "rltk-matplotlib")))
    yield tmp_path
    for process in processes_of(tmp_path):
        with contextlib.suppress(psutil.Error):
            process.kill()


def processes_of(home):
    """Ray's workers hide their environment behind a title, so the working folder counts too."""
    found = psutil.process_iter(["environ", "cwd", "status"])
    return [
        x
        for x in found
        if str(home) in ((x.info["environ"] or {}).get("HOME"), x.info["cwd"])
        and x.info["status"] != psutil.STATUS_ZOMBIE
        and x.pid != os.getpid()
    ]


def wait_for(condition, process=None):
    deadline = time.monotonic() + 240
    while not (found := condition()):
        assert process is None or process.poll() is None, process.communicate()[1]
        assert time.monotonic() < deadline
        time.sleep(0.2)
    return found


def finish(process, status=0):
    errors = process.communicate(timeout=300)[1]
    assert process.returncode == status, errors
    return errors


def assert_only_loopback(home):
    addresses = set()
    for process in processes_of(home):
        with contextlib.suppress(psutil.Error):
            ends = [end for x in process.net_connections() for end in (x.laddr, x.raddr) if end]
            addresses |= {end.ip.removeprefix("::ffff:") for end in ends}
    assert addresses and all(ipaddress.ip_address(x).is_loopback for x in addresses), addresses


class Learner:
    """IMPALA, in a fork that has imported TensorFlow, with the methods of `Popen` used here."""

    def __init__(self, home, *flags):
        (signs := home / "signs").mkdir(exist_ok=True)
        own = [f"--logdir={home / 'run'}", f'--env_kwargs={{"folder": "{signs}"}}']
        source = LEARN.format([*IMPALA.split(), *own, *flags])
        variables = {name: os.environ[name] for name in ("HOME", "MPLCONFIGDIR")}
        # Otherwise orphaned workers wait a minute for their head to come back.
        variables["RAY_gcs_rpc_server_reconnect_timeout_s"] = "10"
        process = start_script(source, home, PYTHONPATH=str(ROOT), **variables)
        self.kill, self.terminate = process.kill, process.terminate
        self._home, self._process = home, process

    def poll(self):
        return self._process.exitcode

    returncode = property(poll)

    def communicate(self, timeout=None):
        self._process.join(timeout)
        return output_of(self._home)


def actors_of(home):
    """The node and the process of each actor that has played."""
    return [path.name.split(".") for path in home.glob("signs/[!.]*")]


def test_a_killed_actor_is_replaced_and_a_killed_learner_resumes(home):
    (home / "hold").touch()
    learner = Learner(home, "--steps=100000000", "--checkpoint_every=400", "--queue_size=2")
    wait_for(lambda: len(actors_of(home)) == 2, learner)
    assert_only_loopback(home)
    # That server is what would probe the clouds' metadata addresses.
    assert not [x for x in processes_of(home) if "dashboard.py" in " ".join(x.cmdline())]
    os.kill(int(actors_of(home)[0][1]), signal.SIGKILL)
    wait_for(lambda: len(actors_of(home)) == 3 and list(home.glob("run/checkpoints/*z")), learner)
    learner.kill()
    wait_for(lambda: not processes_of(home))
    assert "an actor died" in finish(learner, -signal.SIGKILL)
    assert {path.read_text() for path in home.glob("signs/[!.]*")} == {""}, "an actor saw GPUs"

    (home / "hold").unlink()
    steps = int(metrics_of(home / "run")[-1]["step"]) + 4000
    assert "Resuming" in finish(Learner(home, f"--steps={steps}", "--actors=1", "--queue_size=1"))
    assert not processes_of(home)
    rows = metrics_of(home / "run")
    assert result_of(home / "run")["eval_return_mean"] == 1 and float(rows[-1]["cue_loss"]) < 0.2
    lags = [float(row["policy_lag"]) for row in rows]
    assert max(lags) >= 1 and lags[-1] == 0


def test_replay_keeps_two_actors_apart_and_resumes_without_them(home):
    flags = "--env=tests.runs.ray_support:Odometer --n_step=3 --gamma=1 --warmup=9999 --hidden=2"
    flags += " --replay_size=2000 --eval_every=0 --eval_episodes=1 --eval_max_steps=1 --logdir=run"
    source = LEARN.replace("impala", "dqn").format([*flags.split(), "--steps=600", "--actors=2"])
    run_script(source, home, PYTHONPATH=str(ROOT), HOME=str(home))
    [frames] = (x for x in saved_state(home / "run").values() if x.shape[1:] == (7,))
    owners = [set(share[:, 0]) - {0} for share in np.split(frames[:-2], 2)]
    assert [len(share) for share in owners] == [1, 1] and owners[0] != owners[1]
    assert dqn.main([f"--logdir={home / 'run'}", "--steps=700", "--actors=0"]) == 0
    assert "1 of replay's 2 shares have no actor" in result_of(home / "run")["warnings"][0]


def test_r2d2_learns_to_remember_from_two_actors(home):
    flags = "--env=tests.runs.ray_support:Cue --actors=2 --hidden= --features=8 --num_envs=4"
    flags += " --burn_in=2 --trace_length=4 --batch_size=16 --warmup=200 --train_every=8"
    flags += " --learning_rate=0.01 --target_period=20 --steps=3000 --eval_every=0 --logdir=run"
    source = LEARN.replace("impala", "r2d2").format([*flags.split(), "--eval_episodes=20"])
    run_script(source, home, PYTHONPATH=str(ROOT), HOME=str(home))
    assert result_of(home / "run")["eval_return_mean"] == 1


def test_an_interrupted_sweep_repeats_no_finished_trial_and_survives_failures(home):
    words = ["-m", "experiments.sweep", "tests.runs.ray_support:toy", "--logdir=sweep", "--jobs=1"]
    words += ["--seeds=0,1", "--vary=fate=finish|refuse|crash"]
    (home / "hold").touch()
    starts, sweep = home / "starts.txt", start_python(*words, cwd=home)
    wait_for(lambda: starts.exists() and "finish 1" in starts.read_text(), sweep)
    os.killpg(sweep.pid, signal.SIGINT)
    assert "To resume" in finish(sweep, 128 + signal.SIGINT)
    assert not processes_of(home)
    (home / "hold").unlink()
    finish(start_python(*words, "--jobs=2", cwd=home))
    assert not processes_of(home)
    assert [starts.read_text().count(f"finish {seed}") for seed in (0, 1)] == [1, 2]
    with (home / "sweep/sweep_scores.csv").open(encoding="utf-8-sig") as file:
        rows = [(row["group"], row["iqm"], row["failed"]) for row in csv.DictReader(file)]
    assert rows == [("fate=finish", "1.5", "0"), ("fate=refuse", "", "2"), ("fate=crash", "", "2")]
    assert "this trial is refused" in (home / "sweep/sweep_runs.csv").read_text()
    assert (home / "sweep/sweep.png").stat().st_size > 1000

    again = start_python(*words, "--vary=fate=finish", "--seeds=0", "--flags=--steps=1", cwd=home)
    assert "keeps the result of other flags: this trial is refused" in finish(again, 2)
    assert not (home / "sweep/fate=finish/seed-0/failure.txt").exists()


def test_a_trial_in_a_used_process_equals_its_flags_run_alone(home):
    flags = "--steps=300 --warmup=100 --eval_every=100 --eval_episodes=2 --log_every=100"
    words = ["-m", "experiments.sweep", "dqn", "--logdir=sweep", "--jobs=1", "--seeds=0,1"]
    finish(start_python(*words, f"--flags={flags}", cwd=home))
    trials = [home / f"sweep/default/seed-{seed}" for seed in (0, 1)]
    assert len({next(x.glob("events.*")).suffix for x in trials}) == 1, "the process differs"
    alone = ["-m", "experiments.dqn", *flags.split(), "--seed=1", "--logdir=alone"]
    finish(start_python(*alone, cwd=home))
    assert_same_state(trials[1], home / "alone")
    assert metrics_of(trials[1]) == metrics_of(home / "alone")


@pytest.fixture
def cluster(home):
    """The address of two nodes that `ray start` made on loopback, with one CPU each."""
    # Where this file exists, Ray does not ask metadata addresses which cloud it is on.
    (home / "ray_bootstrap_config.yaml").write_text("{}\n")
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        port, client_port = (probe.getsockname()[1] for probe in (a, b))
    common = "start --block --node-ip-address=127.0.0.1 --num-cpus=1 --num-gpus=0"
    common += ' --resources={"TPU":0} --object-store-memory=100000000 --disable-usage-stats'
    common += " --min-worker-port=0 --max-worker-port=0 --dashboard-agent-listen-port=0"
    variables = os.environ | LOOPBACK_ONLY | NO_REPORTS | {"PYTHONPATH": str(ROOT)}
    ray = Path(sys.executable).with_name("ray")
    subprocess.run([ray, "get-auth-token", "--generate"], env=variables, capture_output=True)
    with tempfile.TemporaryDirectory() as folder:
        head = f"--head --port={port} --include-dashboard=false --temp-dir={folder}"
        head += f" --ray-client-server-port={client_port}"
        for index, own in enumerate((head, f"--address=127.0.0.1:{port}")):
            command = [
                *([sys.executable, "-c", JOIN] if index else [ray]),
                *common.split(),
                *own.split(),
            ]
            with (log := home / f"node{index}.txt").open("w") as out:
                node = subprocess.Popen(command, env=variables, cwd=home, stdout=out, stderr=out)
            wait_for(lambda log=log: "runtime started" in log.read_text(), node)
        yield f"--ray_address=127.0.0.1:{port}"
        for process in processes_of(home):
            with contextlib.suppress(psutil.Error):
                process.kill()


def test_two_nodes_share_the_actors_and_send_trials_home(home, cluster, capsys):
    (home / "hold").touch()
    learner = Learner(home, cluster, "--steps=100000000")
    wait_for(lambda: len(actors_of(home)) == 2 and (home / "run/metrics.csv").exists(), learner)
    assert len({node for node, _ in actors_of(home)}) == 2
    assert_only_loopback(home)
    learner.terminate()
    assert "Stopped and saved" in finish(learner, 128 + signal.SIGTERM)
    assert {path.read_text() for path in home.glob("signs/[!.]*")} == {""}, "an actor saw GPUs"
    (home / "hold").unlink()

    words = ["-m", "experiments.sweep", "gmm", "--logdir=sweep", "--seeds=3,4", "--flags=--steps=3"]
    finish(start_python(*words, cluster, cwd=home))
    trials = sorted(home.glob("sweep/default/*"))
    assert sorted(f"in {x}" in (x / "output.txt").read_text() for x in trials) == [False, True]
    for seed, trial in zip((3, 4), trials, strict=True):
        assert gmm.main(["--steps=3", f"--seed={seed}", f"--logdir={home / str(seed)}"]) == 0
        assert_same_state(trial, home / str(seed))
        assert metrics_of(trial) == metrics_of(home / str(seed))
        assert gmm.main(["--steps=4", f"--seed={seed}", f"--logdir={trial}"]) == 0
        assert "Resuming" in capsys.readouterr().err

    # Trials that have state run beside it, whichever node takes them.
    trials = [home / f"toys/default/seed-{seed}" for seed in (0, 1)]
    for trial in trials:
        (trial / "checkpoints").mkdir(parents=True)
        (trial / "checkpoints/state.npz").touch()
    words = ["-m", "experiments.sweep", "tests.runs.ray_support:toy", "--logdir=toys"]
    finish(start_python(*words, "--seeds=0,1", cluster, cwd=home))
    assert all(f"Running in {x}" in (x / "output.txt").read_text() for x in trials)
