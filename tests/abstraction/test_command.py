"""The abstraction command."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from experiments import abstraction as command
from experiments import dqn, evaluate
from rltk import abstraction, data, envs
from rltk.abstraction import collect_transitions
from rltk.abstraction.findings import Findings
from rltk.envs import EnvSource
from rltk.settings import EnvSettings
from tests.support import assert_same_state, call_policy, result_of

SMALL = ["--hidden=32", "--latent_size=4", "--refit_steps=50", "--eval_episodes=20"]


def fit(folder, *flags):
    assert command.main([f"--logdir={folder}", *SMALL, *flags]) == 0
    return result_of(folder)


@pytest.fixture
def no_pictures(monkeypatch):
    monkeypatch.setattr(Findings, "_draw", lambda *_: None)


@pytest.fixture(scope="module")
def columns_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("columns")
    fit(folder, "--rows=3000", "--steps=300", "--save_transitions")
    return folder


def test_column_world_is_abstracted_and_solved(columns_run, capsys):
    result, rows = result_of(columns_run), data.read_transitions(columns_run / "transitions.npz")
    assert (
        result["purity"] > 0.99 and result["plan_agreement"] == result["transition_accuracy"] == 1
    )
    tables = np.load(columns_run / "abstraction.npz")
    assert_allclose(tables["transitions"].sum(2), 1)
    assert_allclose(tables["label_transitions"][3], np.eye(3)[[1, 2, 2]], atol=0.02)
    cluster = call_policy(columns_run, observation=rows["observation"])["cluster"]
    step = np.eye(6)[cluster], rows["action"], rows["info_next_label"]
    permuted = np.roll(tables["transitions"], 1, axis=0)
    assert abstraction.transition_accuracy(*step, permuted, tables["labels"]) < 0.9
    assert len(list(columns_run.glob("histograms/*.png"))) == 10
    assert all((columns_run / f"{name}.png").stat().st_size > 5000 for name in ("clusters", "mdp"))
    assert json.loads((columns_run / "data.json").read_text())["validation"]["rows"] == 600
    capsys.readouterr()
    assert evaluate.main([f"--logdir={columns_run}"]) == 0
    assert (
        json.loads(capsys.readouterr().out)["eval_return_mean"] == result["eval_return_mean"] >= 4
    )


def test_saving_transitions_never_replaces_a_file_of_the_users(tmp_path, capsys):
    (tmp_path / "transitions.npz").write_bytes(b"mine")
    assert command.main([f"--logdir={tmp_path}", "--rows=500", "--save_transitions"]) == 2
    assert "holds transitions.npz" in capsys.readouterr().err
    assert (tmp_path / "transitions.npz").read_bytes() == b"mine"


@pytest.mark.slow
def test_the_best_of_several_starts_needs_no_spare_cluster(tmp_path, no_pictures):
    flags = ["--rows=3000", "--steps=300", "--clusters=3", "--refit_steps=0", "--seed=100"]
    flags += ["--hidden=128,128", "--latent_size=32"]
    assert fit(tmp_path, *flags, "--starts=16")["purity"] > 0.99


@pytest.mark.slow
def test_gradients_alone_teach_the_hmm_its_transitions(tmp_path, no_pictures):
    flags = ["--rows=3000", "--steps=800", "--norestart_prior", "--refit_steps=0", "--clusters=12"]
    flags += ["--mean_spread=1", "--prior_learning_rate=0.03"]
    assert fit(tmp_path, *flags)["transition_accuracy"] > 0.95


@pytest.mark.slow
def test_a_users_file_needs_no_environment_and_resumes_exactly(columns_run, tmp_path, no_pictures):
    rows = data.read_transitions(columns_run / "transitions.npz")
    own = {name: rows[name][:60] for name in ("action", "reward", "terminated")}
    own |= {f"{p}observation": rows[f"info_{p}label"][:60] + 7 for p in ("", "next_")}
    own |= dict.fromkeys(("action_mask", "next_action_mask"), np.ones((60, 4)))
    own |= {"reward_far": own["reward"], "reward_parts": np.zeros((60, 2))}
    np.savez(tmp_path / "own.npz", info_q_values=rows["q_values"][:60, 0], **own)
    flags = [
        f"--data={tmp_path / 'own.npz'}",
        "--plan=mean_q",
        "--prune_below=0.01",
        "--clusters=40",
    ]
    fit(tmp_path / "whole", *flags, "--steps=100")
    fit(tmp_path / "parts", *flags, "--steps=30", "--goals=far")
    assert (tmp_path / "parts/policy_far").exists()
    assert "eval_return_mean" not in fit(tmp_path / "parts", *flags, "--steps=100", "--goals=")
    assert_same_state(tmp_path / "whole", tmp_path / "parts")
    assert not (tmp_path / "parts/policy_far").exists()
    tables = np.load(tmp_path / "parts/abstraction.npz")
    pruned = tables["weights"] == 0
    assert pruned.any() and not tables["transitions"][..., pruned].any()
    assert_allclose(tables["transitions"].sum(2), 1)
    mask = np.array([[1, 1, 1, 0], [1, 1, 1, 1]], bool)
    acted = call_policy(tmp_path / "parts", observation=np.int32([7, 8]), action_mask=mask)
    assert acted["action"][0] != 3 == acted["action"][1]
    assert_allclose(acted["q_values"], [[7.29, 7.29, 7.29, 8.1], [8.1, 8.1, 7.29, 9]], atol=0.01)


@pytest.mark.slow
def test_stacking_transfers_to_other_goals(tmp_path, no_pictures):
    flags = ["--flagfile=abstraction_pucks_2x2.cfg", *SMALL, "--steps=300", "--rows=2000"]
    flags += ["--image_size=8", "--filters=4", "--batch_norm", "--refresh_steps=20", "--goal_rows"]
    result = fit(tmp_path, *flags, "--oversample", "--temperature=0.01", "--soft_counts")
    assert result["purity"] > 0.95 and result["transition_accuracy"] > 0.9
    assert min(result[f"{name}_return_mean"] for name in ("eval", "row2", "diagonal2")) >= 0.9


def test_the_baseline_splits_a_learned_model_into_columns(tmp_path, no_pictures):
    flags = ["--method=partition", '--env_kwargs={"rows": 4}', "--rows=3000", "--steps=400"]
    result = fit(tmp_path, *flags)
    assert (result["occupied_clusters"], result["purity"], result["plan_agreement"]) == (3, 1, 1)


def test_several_tasks_share_the_rows_and_each_has_its_q_values():
    options = [{"grid": 2, "task": task} for task in ("stack2", "row2")]
    sources = [EnvSource(EnvSettings(env="rltk/Pucks-v0", env_kwargs=each)) for each in options]
    rows = collect_transitions(sources, 101, epsilon=0)
    taken = rows["q_values"][np.arange(101), :, rows["action"]]
    assert_array_equal(
        rows["reward"], [*rows["info_reward_stack2"][:50], *rows["info_reward_row2"][50:]]
    )
    assert_array_equal(taken[:50, 0], rows["q_values"][:50, 0].max(1))
    paid = np.stack([rows["info_reward_stack2"], rows["info_reward_row2"]], 1)
    assert_allclose(taken, np.where(paid, 1, 0.9 * rows["next_q_values"].max(2)), rtol=1e-6)
    reached = envs.Pucks(2).successors[rows["info_label"], rows["action"]]
    assert_array_equal(reached, rows["info_next_label"])


@pytest.mark.slow
def test_several_tasks_are_planned_and_held_out_rows_can_differ(tmp_path, no_pictures, capsys):
    flags = ["--flagfile=abstraction_pucks_2x2.cfg", *SMALL, "--steps=200", "--limit_rows=1000"]
    flags += ["--method=gmm", "--tasks=row2, stack2", "--goals=", "--save_transitions"]
    flags += ['--env_kwargs={"grid": 2, "noise": 0.01}', '--held_out_kwargs={"noise": 0}']
    result, rows = fit(tmp_path, *flags), data.read_transitions(tmp_path / "transitions.npz")
    assert result["eval_return_mean"] == result["row2_return_mean"] >= 0.9
    assert result["stack2_return_mean"] >= 0.9 and rows["q_values"].shape == (1000, 2, 4)
    assert_array_equal(rows["held_out"], rows["observation_image"][:, 0, 0] == 0)
    assert rows["held_out"].sum() == result["held_out_rows"] == 200
    capsys.readouterr()
    assert evaluate.main([f"--logdir={tmp_path}"]) == 0
    assert json.loads(capsys.readouterr().out)["eval_return_mean"] == result["row2_return_mean"]


@pytest.mark.slow
def test_a_saved_dqn_gives_q_values_to_new_rows_and_to_a_file(tmp_path, no_pictures):
    teacher, own = tmp_path / "dqn", ["--steps=64", "--driver=host", "--eval_episodes=5"]
    assert dqn.main([f"--logdir={teacher}", "--env=FrozenLake-v1", *own]) == 0
    flags = ["--env=FrozenLake-v1", f"--policy={teacher}", "--steps=5", "--eval_episodes=5"]
    flags += ["--method=partition", "--split_epsilon=0"]
    result = fit(tmp_path / "a", *flags, "--rows=100", "--save_transitions")
    assert result["teacher_return_mean"] == result_of(teacher)["eval_return_mean"]
    rows = data.read_transitions(tmp_path / "a/transitions.npz")
    for prefix in ("", "next_"):
        expected = call_policy(teacher, observation=rows[f"{prefix}observation"])["q_values"]
        assert_allclose(rows.pop(f"{prefix}q_values")[:, 0], expected, atol=1e-5)
    data.write_transitions(tmp_path / "plain.npz", rows)
    fit(tmp_path / "b", *flags, f"--data={tmp_path / 'plain.npz'}")
    plans = [np.load(tmp_path / name / "abstraction.npz")["mean_q"] for name in "ab"]
    assert_allclose(*plans, atol=1e-4)


@pytest.mark.parametrize(
    ("flags", "changes", "message"),
    [
        (["--env=CartPole-v1"], None, "give a finished DQN run as --policy"),
        (["--env=Pendulum-v1"], None, "needs a Discrete action space"),
        (["--rows=100000000", "--env=rltk/Pucks-v0"], None, "lower --rows"),
        (["--rows=50", "--goals=row2"], None, "needs a column reward_row2"),
        (["--goals=x"], {"reward_x": np.zeros(3000)}, "column reward_x is never above 0"),
        (["--goals=x"], {"reward_x": np.full(3000, 0.5)}, "reach --goal_threshold=0.99"),
        ([], {"q_values": np.zeros((3000, 2, 4)), "next_q_values": None}, "name them in --tasks"),
        ([], {"q_values": None}, "column q_values is missing"),
        ([], {"reward": np.zeros(2999)}, "column reward has 2,999 rows"),
        ([], {"reward": np.full(3000, np.nan)}, "column reward, row 0"),
        ([], {"action": np.full(3000, 4)}, "column action, row 0: expected one of 0 to 3"),
        (["--limit_rows=3"], {}, "column action has 3 rows"),
        (["--env=CartPole-v1"], {}, "column observation has shape [30, 3], not [4]"),
    ],
)
def test_mistakes_are_named_and_leave_no_folder(
    flags, changes, message, columns_run, tmp_path, capsys
):
    if changes is not None:
        rows = data.read_transitions(columns_run / "transitions.npz") | changes
        np.savez(tmp_path / "own.npz", **{name: x for name, x in rows.items() if x is not None})
        flags = [*flags, f"--data={tmp_path / 'own.npz'}"]
    assert command.main([f"--logdir={tmp_path / 'run'}", *flags]) == 2
    assert message in capsys.readouterr().err and not (tmp_path / "run").exists()
