"""Keeping the best weights of a run."""

import tensorflow.compat.v1 as tf

from rltk.graph import state_variable, update_target


class BestPolicy:
    """A copy of the policy's variables from its best validation, kept in the checkpoint."""

    def __init__(self, variables: list[tf.Variable]) -> None:
        with tf.name_scope("best"):
            self.copies = [
                state_variable(v.op.name, v.shape, v.dtype.base_dtype, local=True)
                for v in variables
            ]
            self._score = state_variable("score", [], tf.float64, local=True)
            self._filled = state_variable("filled", [], tf.bool, local=True)
        self._new_score = tf.placeholder(tf.float64, [])
        self._keep = tf.group(
            update_target(self.copies, variables),
            self._score.assign(self._new_score),
            self._filled.assign(True),
        )

    def is_beaten_by(self, session: tf.Session, score: float) -> bool:
        best, filled = session.run([self._score, self._filled])
        # A tie goes to the policy that has trained longer.
        return not filled or score >= best

    def offer(self, session: tf.Session, score: float) -> None:
        if self.is_beaten_by(session, score):
            session.run(self._keep, {self._new_score: score})
