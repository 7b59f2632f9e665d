"""In-graph twins of Gymnasium's classic control tasks.

Each state is float64 `[B, n]` and equals Gymnasium's `unwrapped.state`. Observations are float32
and discrete actions int32 `[B]`. Only `reset` is random.
"""

import math

import numpy as np
import tensorflow.compat.v1 as tf
from gymnasium import spaces

from rltk.envs.base import EnvStep, GraphEnv

_GRAVITY = 9.8


class CartPole(GraphEnv):
    """`CartPole-v1`: balance a pole by pushing its cart left (0) or right (1).

    The task of Barto, Sutton and Anderson (1983), without friction. The state is the cart's
    position and velocity, then the pole's angle and angular velocity.
    """

    max_episode_steps = 500

    _CART_MASS = 1.0
    _POLE_MASS = 0.1
    _HALF_LENGTH = 0.5
    _FORCE = 10.0
    _SECONDS_PER_STEP = 0.02
    _MAX_POSITION = 2.4
    _MAX_ANGLE = math.radians(12)

    def __init__(self) -> None:
        self.observation_space = _centred_box(
            2 * self._MAX_POSITION, math.inf, 2 * self._MAX_ANGLE, math.inf
        )
        self.action_space = spaces.Discrete(2)

    def reset(self, key: tf.Tensor, batch_size: int = 1) -> tuple[tf.Tensor, tf.Tensor]:
        state = tf.random.stateless_uniform([batch_size, 4], key, -0.05, 0.05, tf.float64)
        return state, tf.cast(state, tf.float32)

    def step(self, state: tf.Tensor, action: tf.Tensor, key: tf.Tensor) -> EnvStep:
        position, velocity, angle, spin = tf.unstack(state, 4, axis=1)
        sin, cos = tf.sin(angle), tf.cos(angle)
        mass = self._CART_MASS + self._POLE_MASS
        pole_share = self._POLE_MASS / mass
        lever = pole_share * self._HALF_LENGTH

        push = (tf.cast(action, tf.float64) - 0.5) * (2 * self._FORCE / mass)
        drive = push + lever * tf.square(spin) * sin
        effective_length = 4 / 3 * self._HALF_LENGTH - lever * tf.square(cos)
        angular_acceleration = (_GRAVITY * sin - drive * cos) / effective_length
        acceleration = drive - lever * angular_acceleration * cos

        dt = self._SECONDS_PER_STEP
        position, angle = position + dt * velocity, angle + dt * spin
        velocity, spin = velocity + dt * acceleration, spin + dt * angular_acceleration
        state = tf.stack([position, velocity, angle, spin], axis=1)
        fallen = (tf.abs(position) > self._MAX_POSITION) | (tf.abs(angle) > self._MAX_ANGLE)
        return EnvStep(state, tf.cast(state, tf.float32), tf.ones_like(angle, tf.float32), fallen)


class Acrobot(GraphEnv):
    """`Acrobot-v1`: swing two links above a line, with torque -1, 0 or 1 at the elbow.

    The task of Sutton (1996), with the equations of Sutton and Barto (1998). The state is the
    shoulder's and the elbow's angle, then their angular velocities.
    """

    max_episode_steps = 500

    _SECONDS_PER_STEP = 0.2
    _MAX_SPINS = (4 * math.pi, 9 * math.pi)

    def __init__(self) -> None:
        self.observation_space = _centred_box(1, 1, 1, 1, *self._MAX_SPINS)
        self.action_space = spaces.Discrete(3)

    def reset(self, key: tf.Tensor, batch_size: int = 1) -> tuple[tf.Tensor, tf.Tensor]:
        state = tf.random.stateless_uniform([batch_size, 4], key, -0.1, 0.1, tf.float64)
        return state, self._observe(*tf.unstack(state, 4, axis=1))

    def step(self, state: tf.Tensor, action: tf.Tensor, key: tf.Tensor) -> EnvStep:
        torque = tf.cast(action, tf.float64) - 1
        # One fourth-order Runge-Kutta step.
        dt = self._SECONDS_PER_STEP
        k1 = self._rates(state, torque)
        k2 = self._rates(state + dt / 2 * k1, torque)
        k3 = self._rates(state + dt / 2 * k2, torque)
        k4 = self._rates(state + dt * k3, torque)
        moved = tf.unstack(state + dt / 6 * (k1 + 2 * (k2 + k3) + k4), 4, axis=1)

        shoulder, elbow = _wrap_angle(moved[0]), _wrap_angle(moved[1])
        spins = [
            tf.clip_by_value(spin, -limit, limit)
            for spin, limit in zip(moved[2:], self._MAX_SPINS, strict=True)
        ]
        above_line = tf.cos(shoulder) + tf.cos(shoulder + elbow) < -1
        return EnvStep(
            state=tf.stack([shoulder, elbow, *spins], axis=1),
            observation=self._observe(shoulder, elbow, *spins),
            reward=tf.cast(above_line, tf.float32) - 1,
            terminated=above_line,
        )

    def is_success(self, step: EnvStep) -> tf.Tensor:
        return step.terminated

    @staticmethod
    def _rates(state: tf.Tensor, torque: tf.Tensor) -> tf.Tensor:
        """The time derivative of `state`, from inertia @ accelerations = forces.

        The numbers follow from links of unit mass, length and moment of inertia, each with its
        centre of mass in the middle.
        """
        shoulder, elbow, shoulder_spin, elbow_spin = tf.unstack(state, 4, axis=1)
        cos, half_sin = tf.cos(elbow), 0.5 * tf.sin(elbow)
        shoulder_inertia, coupling, elbow_inertia = 3.5 + cos, 1.25 + 0.5 * cos, 1.25

        outer_weight = 0.5 * _GRAVITY * tf.sin(shoulder + elbow)
        weight = 1.5 * _GRAVITY * tf.sin(shoulder) + outer_weight
        shoulder_force = half_sin * elbow_spin * (elbow_spin + 2 * shoulder_spin) - weight
        elbow_force = torque - half_sin * tf.square(shoulder_spin) - outer_weight

        determinant = shoulder_inertia * elbow_inertia - tf.square(coupling)
        accelerations = [
            (elbow_inertia * shoulder_force - coupling * elbow_force) / determinant,
            (shoulder_inertia * elbow_force - coupling * shoulder_force) / determinant,
        ]
        return tf.stack([shoulder_spin, elbow_spin, *accelerations], axis=1)

    @staticmethod
    def _observe(shoulder: tf.Tensor, elbow: tf.Tensor, *spins: tf.Tensor) -> tf.Tensor:
        columns = [tf.cos(shoulder), tf.sin(shoulder), tf.cos(elbow), tf.sin(elbow), *spins]
        return tf.cast(tf.stack(columns, axis=1), tf.float32)


class MountainCar(GraphEnv):
    """`MountainCar-v0`: rock a weak car up a hill by pushing left (0), not (1) or right (2).

    The task of Moore (1990). The state is the car's position and velocity.
    """

    max_episode_steps = 200

    _LEFT_WALL = -1.2
    _RIGHT_WALL = 0.6
    _GOAL = 0.5
    _MAX_SPEED = 0.07
    _ENGINE = 0.001
    _SLOPE = 0.0025

    def __init__(self) -> None:
        self.observation_space = spaces.Box(
            np.array([self._LEFT_WALL, -self._MAX_SPEED], np.float32),
            np.array([self._RIGHT_WALL, self._MAX_SPEED], np.float32),
        )
        self.action_space = spaces.Discrete(3)

    def reset(self, key: tf.Tensor, batch_size: int = 1) -> tuple[tf.Tensor, tf.Tensor]:
        position = tf.random.stateless_uniform([batch_size], key, -0.6, -0.4, tf.float64)
        state = tf.stack([position, tf.zeros_like(position)], axis=1)
        return state, tf.cast(state, tf.float32)

    def step(self, state: tf.Tensor, action: tf.Tensor, key: tf.Tensor) -> EnvStep:
        position, velocity = tf.unstack(state, 2, axis=1)
        push = self._ENGINE * (tf.cast(action, tf.float64) - 1)
        velocity += push - self._SLOPE * tf.cos(3 * position)
        velocity = tf.clip_by_value(velocity, -self._MAX_SPEED, self._MAX_SPEED)
        position = tf.clip_by_value(position + velocity, self._LEFT_WALL, self._RIGHT_WALL)
        # Only the left wall stops the car.
        velocity = tf.where_v2(position <= self._LEFT_WALL, tf.nn.relu(velocity), velocity)

        state = tf.stack([position, velocity], axis=1)
        arrived = (position >= self._GOAL) & (velocity >= 0)
        reward = -tf.ones_like(position, tf.float32)
        return EnvStep(state, tf.cast(state, tf.float32), reward, arrived)

    def is_success(self, step: EnvStep) -> tf.Tensor:
        return step.terminated


class Pendulum(GraphEnv):
    """`Pendulum-v1`: swing a rod upright and hold it there, with a torque `[B, 1]` from -2 to 2.

    The state is its angle from upright and its angular velocity. Mass and length are 1.
    """

    max_episode_steps = 200

    _GRAVITY = 10.0
    _SECONDS_PER_STEP = 0.05
    _MAX_SPIN = 8.0
    _MAX_TORQUE = 2.0

    def __init__(self) -> None:
        self.observation_space = _centred_box(1, 1, self._MAX_SPIN)
        self.action_space = _centred_box(self._MAX_TORQUE)

    def reset(self, key: tf.Tensor, batch_size: int = 1) -> tuple[tf.Tensor, tf.Tensor]:
        state = tf.random.stateless_uniform([batch_size, 2], key, -1, 1, tf.float64) * [math.pi, 1]
        return state, self._observe(*tf.unstack(state, 2, axis=1))

    def step(self, state: tf.Tensor, action: tf.Tensor, key: tf.Tensor) -> EnvStep:
        angle, spin = tf.unstack(state, 2, axis=1)
        limit, dt = self._MAX_TORQUE, self._SECONDS_PER_STEP
        torque = tf.clip_by_value(tf.cast(action[:, 0], tf.float64), -limit, limit)
        cost = tf.square(_wrap_angle(angle)) + 0.1 * tf.square(spin) + 0.001 * tf.square(torque)
        spin += dt * (1.5 * self._GRAVITY * tf.sin(angle) + 3 * torque)
        spin = tf.clip_by_value(spin, -self._MAX_SPIN, self._MAX_SPIN)
        angle += dt * spin
        return EnvStep(
            state=tf.stack([angle, spin], axis=1),
            observation=self._observe(angle, spin),
            reward=-tf.cast(cost, tf.float32),
            terminated=tf.zeros_like(angle, tf.bool),
        )

    @staticmethod
    def _observe(angle: tf.Tensor, spin: tf.Tensor) -> tf.Tensor:
        return tf.cast(tf.stack([tf.cos(angle), tf.sin(angle), spin], axis=1), tf.float32)


def _centred_box(*limits: float) -> spaces.Box:
    high = np.array(limits, np.float32)
    return spaces.Box(-high, high)


def _wrap_angle(angle: tf.Tensor) -> tf.Tensor:
    """The same angle in [-pi, pi]; one already there keeps every bit."""
    return angle - math.tau * tf.floor(angle / math.tau + 0.5)
