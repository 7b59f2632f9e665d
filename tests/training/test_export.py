"""Any checkpoint is a policy, and its exports agree in every runtime."""

import gc
import json
import shutil

import av
import numpy as np
import onnxruntime
import pytest
import tensorflow.compat.v1 as tf
from ai_edge_litert.interpreter import Interpreter

from experiments import evaluate, export, ppo
from rltk import agents, training
from rltk.envs import EnvSource
from rltk.envs.spaces import map_space
from rltk.errors import UserError
from rltk.graph import state_variable
from rltk.graph.nests import name_leaves
from rltk.runs import Callback, conversion
from rltk.runs.variables import VariableStore
from rltk.settings import ActorCriticSettings, DPIQNSettings, DQNSettings, EnvSettings, PPOSettings
from rltk.training.export import export_policy, policy_graph
from tests.stored.runs import STORED
from tests.support import Counter, exported_policy, result_of

MIXED = EnvSettings(env="tests.support:Noise", env_kwargs={"actions": "mixed"})
RAINBOW = DQNSettings(history=2, noisy=True, dueling=True, head="c51")
POLICIES = {
    "rainbow": (agents.DQNAgent(RAINBOW), "tests.support:Nested"),
    "recurrent ppo": (agents.PPOAgent(PPOSettings(core="lstm")), "tests.support:Pictures"),
    "sac": (agents.SACAgent(), "Pendulum-v1"),
    "dqn": (agents.DQNAgent(), "CartPole-v1"),
    "stacked pictures": (agents.DQNAgent(DQNSettings(history=3)), "tests.support:Pictures"),
    "iqn": (agents.DQNAgent(DQNSettings(head="iqn", atoms=4)), "CartPole-v1"),
    "pqn": (agents.PQNAgent(), "tests.support:Pictures"),
    "r2d2": (agents.R2D2Agent(), "tests.support:Nested"),
    "discrete sac": (agents.SACAgent(), "CartPole-v1"),
    "tqc": (agents.TQCAgent(), "Pendulum-v1"),
    "drpiqn": (agents.DPIQNAgent(DPIQNSettings(method="drpiqn")), "rltk/Soccer-v0"),
    "a2c": (agents.ActorCriticAgent(ActorCriticSettings(core="gru", head="mlp")), "Pendulum-v1"),
    "impala": (agents.IMPALAAgent(), "tests.support:Nested"),
    "trpo": (agents.TRPOAgent(), MIXED),
    "td3": (agents.TD3Agent(), "Pendulum-v1"),
    "ddpg": (agents.DDPGAgent(), "Pendulum-v1"),
}


def untrained(name, folder):
    agent, env = POLICIES[name]
    spec = EnvSource(env if isinstance(env, EnvSettings) else EnvSettings(env=env)).spec
    with tf.Graph().as_default(), tf.Session() as session:
        tf.set_random_seed(0)
        agent.make_policy(spec, state_variable("step"))
        session.run(tf.global_variables_initializer())
        values = VariableStore(tf.global_variables()).read(session)
    export_policy(policy_graph(agent.make_policy, spec), values, folder / "policy")
    return spec


@pytest.mark.parametrize(
    "name", [pytest.param(x, marks=[pytest.mark.slow] * (i > 1)) for i, x in enumerate(POLICIES)]
)
def test_each_runtime_gives_the_saved_models_actions_on_real_observations(name, tmp_path):
    spec, original = untrained(name, tmp_path), exported_policy(tmp_path)
    for suffix in ("onnx", "TFLite"):
        assert training.export_run(tmp_path / "policy", tmp_path / f"a.{suffix}") < 1e-4
    onnx = onnxruntime.InferenceSession(tmp_path / "a.onnx")
    lite = Interpreter(str(tmp_path / "a.TFLite")).get_signature_runner("serving_default")
    dtypes = {key: x["dtype"] for key, x in lite.get_input_details().items()}
    fed = {x.name: np.zeros([5, *x.shape[1:]]) for x in onnx.get_inputs()}
    space = spec.observation_space
    space.seed(0)
    for step in range(3):
        rows = map_space(lambda _, *x: np.array(x), space, *(space.sample() for _ in range(5)))
        fed |= name_leaves("observation", rows) | {"first": np.full(5, step == 0)}
        fed |= {"action_mask": np.tile([0, 1, 1, 1], [5, 1])}
        inputs = {key: fed[key].astype(dtype) for key, dtype in dtypes.items()}
        expected = original(**{key: tf.constant(x) for key, x in inputs.items()})
        actions = [key for key in expected if key.startswith("action")]
        for found in (onnx.run(actions, inputs), map(lite(**inputs).get, actions)):
            for key, values in zip(actions, found, strict=True):
                np.testing.assert_allclose(values, expected[key], atol=1e-5)
        fed |= {key.removeprefix("next_"): value for key, value in expected.items()}


def test_a_conversion_that_disagrees_is_not_written(tmp_path, monkeypatch):
    untrained("dqn", tmp_path)

    def careless(original):
        return b"", lambda x: original(x | {"observation": 2 * x["observation"]})

    monkeypatch.setattr(conversion, "_to_onnx", careless)
    with pytest.raises(UserError, match=r"nothing was written: .* came out differently"):
        training.export_run(tmp_path / "policy", tmp_path / "a.onnx")
    assert not (tmp_path / "a.onnx").exists()


class Copier(Callback):
    """Keeps the folder as it is while the run goes on."""

    def on_checkpoint(self, run, path):
        if run.step == 32:
            shutil.copytree(run.folder, run.folder.with_name("going"))


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    home = tmp_path_factory.mktemp("runs")
    flags = "--env=Pendulum-v1 --driver=host --num_envs=1 --rollout_length=16 --epochs=1 --steps=48"
    flags += " --checkpoint_every=16 --hidden=4 --eval_episodes=2 --max_episode_steps=5"
    flags += " --callback=tests.training.test_export:Copier"
    assert ppo.main([*flags.split(), f"--logdir={home / 'done'}"]) == 0
    return home


def score(capsys, *flags):
    capsys.readouterr()
    assert evaluate.main(list(map(str, flags))) == 0
    return json.loads(capsys.readouterr().out)["eval_return_mean"]


def test_a_run_that_is_going_is_scored_from_its_newest_whole_checkpoint(runs, tmp_path, capsys):
    done, going = f"--logdir={runs / 'done'}", shutil.copytree(runs / "going", tmp_path / "going")
    final = result_of(runs / "done")["eval_return_mean"]
    assert score(capsys, done, "--checkpoint=latest") == final
    midway = score(capsys, f"--logdir={going}")
    assert final != midway == score(capsys, done, "--checkpoint=32")
    older, newest = sorted(going.glob("checkpoints/*"))
    shutil.copy(older, going / "checkpoints/step-best.npz")
    assert midway == score(capsys, f"--logdir={going}", "--checkpoint=latest")
    newest.write_bytes(newest.read_bytes()[:999])
    assert midway != score(capsys, f"--logdir={going}") == score(capsys, f"--checkpoint={older}")
    assert evaluate.main([done, "--checkpoint=16"]) == 2
    assert "are 32, 48" in capsys.readouterr().err


def test_sampling_repeats_and_differs_from_the_greedy_policy(runs, capsys):
    done = f"--logdir={runs / 'done'}"
    assert score(capsys, done) != score(capsys, done, "--sample")
    assert score(capsys, done, "--sample") == score(capsys, done, "--sample", "--checkpoint=48")
    outputs = exported_policy(runs / "done")(observation=tf.ones([1, 3]))
    np.testing.assert_allclose(outputs["action"], 2 * outputs["mean"].clip(-1, 1))
    np.testing.assert_allclose(outputs["log_std"], [[-0.5]], atol=0.05)


def test_an_export_replaces_only_its_own_files(runs, tmp_path, capsys):
    going = f"--logdir={runs / 'going'}"
    (tmp_path / "mine.onnx").write_text("mine")
    assert export.main([going, f"--output={tmp_path / 'mine.onnx'}"]) == 2
    assert (tmp_path / "mine.onnx").read_text() == "mine"
    for output in (runs / "done", tmp_path / "model.h5"):
        assert export.main([going, f"--output={output}"]) == 2
    for logdir in (going, f"--logdir={runs / 'done'}"):
        assert export.main([logdir, f"--output={tmp_path / 'policy'}"]) == 0
    one, other = (
        exported_policy(x)(observation=tf.ones([1, 3])) for x in (tmp_path, runs / "done")
    )
    np.testing.assert_equal(one, other)


def test_a_video_has_every_frame_at_the_games_speed(runs, tmp_path, capsys):
    score(capsys, f"--logdir={runs / 'going'}", f"--video={tmp_path / 'a.mp4'}")
    with av.open(str(tmp_path / "a.mp4")) as video:
        assert video.streams.video[0].average_rate == 30
        frames = [frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)]
    assert np.shape(frames) == (6, 500, 500, 3) and np.ptp(frames[0]) > 100


def test_a_released_checkpoint_is_a_policy_too(tmp_path, capsys):
    run = shutil.copytree(STORED / "format-1/dqn", tmp_path / "run")
    assert export.main([f"--logdir={run}", "--checkpoint=8", f"--output={tmp_path}/policy"]) == 0
    ones = tf.ones([1, 4])
    np.testing.assert_equal(*(exported_policy(x)(observation=ones) for x in (tmp_path, run)))
    assert score(capsys, f"--logdir={run}", "--sample") == 5
    assert export.main([f"--logdir={STORED}/format-1/gmm", f"--output={tmp_path}/gmm"]) == 2


def test_a_network_that_calls_python_is_exported_and_scored(tmp_path):
    def network(observation, num_outputs):
        doubled = tf.numpy_function(lambda x: 2 * x, [observation], tf.float32)
        return tf.reshape(doubled, [-1, 1]) @ tf.get_variable("w", [1, num_outputs])

    source = EnvSource(EnvSettings(), Counter)
    graph = policy_graph(agents.DQNAgent(None, network).make_policy, source.spec)
    gc.collect()
    export_policy(graph, {"step": 0, "dqn/online/w": np.ones((1, 2))}, tmp_path / "policy")
    assert training.score_policy(tmp_path, source, 1) == 2
