import gymnasium
import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from gymnasium import wrappers

from rltk import planning
from rltk.envs import EnvSource
from rltk.errors import UserError
from rltk.graph.nests import map_leaves
from rltk.planning.game_planner import make_game
from rltk.settings import EnvSettings
from tests.planning.mazes import Scripted


def advance(simulator, game, seen, actions, repeats):
    """One move of a walker for each of `actions`, from where `game` stands."""
    root = simulator.capture(game, *seen)
    position = map_leaves(lambda x: tf.constant(np.repeat(x, len(actions), axis=0)), root)
    return simulator.advance(position, tf.constant(np.array(actions)), tf.constant(repeats), [1, 2])


@pytest.mark.parametrize(
    "name",
    ["Acrobot-v1", "CartPole-v1", "MountainCar-v0", "MountainCarContinuous-v0", "Pendulum-v1"],
)
def test_classic_walkers_foresee_the_game_and_leave_it_alone(name):
    game = gymnasium.make(name)
    action = np.float32([0.5]) if game.action_space.shape else np.int32(1)
    simulator = planning.host_simulator(gymnasium.make(name, max_episode_steps=2))
    seen = game.reset(seed=3)
    move = advance(simulator, game, seen, [action] * 4, [30, 0, 3, 3])
    results = [game.step(action) for _ in range(3)]
    np.testing.assert_array_equal(move.position.observation[1:], [seen[0], *[results[-1][0]] * 2])
    np.testing.assert_allclose(move.reward[2:], sum(result[1] for result in results))
    assert move.terminated[0] == (name == "CartPole-v1") and not move.won[0]


def test_the_flag_of_mountain_car_is_a_goal():
    game = gymnasium.make("MountainCar-v0")
    seen, game.unwrapped.state = game.reset(seed=0), np.array([0.49, 0.05])
    move = advance(planning.host_simulator(gymnasium.make("MountainCar-v0")), game, seen, [2], [5])
    assert move.won[0] and move.steps[0] == 1


@pytest.mark.parametrize("copied", [False, True])
def test_walkers_foresee_chance_only_with_the_random_state(copied):
    game, env = (Scripted(lambda history, rng: (rng.random(), False, {})) for _ in range(2))
    simulator = planning.host_simulator(env, copy_random_state=copied)
    rewards = advance(simulator, game, game.reset(seed=0), [0] * 3, [1] * 3).reward.numpy()
    assert (rewards == game.step(0)[1]).tolist() == [copied] * 3
    assert len(set(rewards)) == (1 if copied else 3)


class Forgetful(Scripted):
    def restore_state(self, state):
        self.history += (1,)


@pytest.mark.parametrize(
    ("make", "name"),
    [
        (lambda: gymnasium.make("Blackjack-v1"), "BlackjackEnv cannot"),
        (lambda: wrappers.FrameStackObservation(Scripted(), 2), "FrameStackObservation cannot"),
        (lambda: wrappers.NormalizeObservation(Scripted()), "Scripted in NormalizeObservation"),
        (Forgetful, "Forgetful cannot"),
    ],
)
def test_what_cannot_be_restored_is_refused_by_name(make, name):
    with pytest.raises(UserError, match=name):
        planning.host_simulator(make())


def test_every_atari_view_foresees_the_game_and_leaves_it_alone():
    pytest.importorskip("ale_py")
    source = EnvSource(EnvSettings(env="ALE/Pong-v5"))
    game, copy = make_game(source), make_game(source)
    ale = game.unwrapped.ale
    seen, moves, features = game.reset(seed=1), {}, {}
    before = ale.cloneState()
    for view in ("ram", "frames", "observation"):
        simulator = planning.host_simulator(copy, atari_view=view)
        moves[view] = advance(simulator, game, seen, [3, 2], [5, 70])
        features[view] = simulator.features(moves[view].position.observation).shape[1]
    assert ale.cloneState() == before and simulator.frames_per_step == 4
    assert features == {"ram": 128, "frames": 42 * 42, "observation": 84 * 84}

    results = [game.step(2) for _ in range(70)]
    truth = {"ram": ale.getRAM(), "frames": ale.getScreenRGB(), "observation": results[-1][0]}
    for view, move in moves.items():
        np.testing.assert_array_equal(move.position.observation[1], truth[view])
        assert move.reward[1] == sum(result[1] for result in results) == -1
        assert move.penalised.numpy().tolist() == [False, True]
