"""N-way K-shot episodes (Vinyals et al., 2016; Finn et al., 2017)."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rltk.data.splits import batch_rows
from rltk.errors import UserError

MAX_FIXED_TASKS = 10**7


class Episode(NamedTuple):
    """Float32 `examples` `[B, N * K, D]` and one-hot `labels` `[B, N * K, N]`.

    They come in K rounds, each with every class once, so the first N * k rows are k balanced shots.
    """

    examples: np.ndarray
    labels: np.ndarray


def by_class(examples: np.ndarray, labels: np.ndarray) -> list[np.ndarray]:
    """The `examples` of each of the distinct `labels`, in the labels' sorted order."""
    if len(examples) != len(labels):
        raise ValueError(f"by_class: {len(examples)} examples, but {len(labels)} labels")
    return [examples[np.asarray(labels) == label] for label in np.unique(labels)]


class Episodes:
    """An endless, repeatable stream of episodes, each made when it is asked for.

    Args:
        classes: An array `[count, ...]` for each class. uint8 is divided by 255.
        ways: N, the classes in an episode.
        shots: K, the examples of each: support and query together.
        rotate: Turn each class by a random multiple of 90 degrees in each episode.
        invert: Give 1 - x, for dark strokes on white.
        fixed_groups: Part the classes into groups of N once, and go through all N! labellings of
            every group, shuffled.
        seed: Of every choice.

    Attributes:
        shape: Of one example, before it is flattened.
        num_tasks: With `fixed_groups`, the episodes in one pass; otherwise `None`.
    """

    def __init__(
        self,
        classes: Sequence[np.ndarray],
        ways: int,
        shots: int,
        *,
        rotate: bool = False,
        invert: bool = False,
        fixed_groups: bool = False,
        seed: int = 0,
    ) -> None:
        self._classes = [np.asarray(examples) for examples in classes]
        self._ways, self._shots, self._seed = ways, shots, seed
        self._rotate, self._invert = rotate, invert
        if ways < 1 or shots < 1:
            raise ValueError(
                f"Episodes: `ways` and `shots` must be above 0, got {ways} and {shots}"
            )
        if len(classes) < ways:
            raise UserError(
                f"{ways}-way episodes need {ways} classes, but there are {len(classes)}"
            )
        self.shape = self._classes[0].shape[1:]
        for index, examples in enumerate(self._classes):
            if len(examples) < shots or examples.shape[1:] != self.shape:
                raise UserError(
                    f"each class needs {shots} examples of shape {list(self.shape)}, but class "
                    f"{index} is {list(examples.shape)}"
                )
        if rotate and (len(self.shape) < 2 or self.shape[0] != self.shape[1]):
            raise UserError(f"rotation needs square images, not {list(self.shape)}")
        self.num_tasks = len(classes) // ways * math.factorial(ways) if fixed_groups else None
        if (self.num_tasks or 0) > MAX_FIXED_TASKS:
            raise UserError(f"fixed groups of {ways} give over {MAX_FIXED_TASKS:,} tasks")
        self._grouped = np.random.RandomState(seed).permutation(len(classes))

    def batch(self, index: int, batch_size: int) -> Episode:
        """Episodes `index * batch_size` and onward."""
        episodes = map(self._episode, range(index * batch_size, (index + 1) * batch_size))
        return Episode(*map(np.stack, zip(*episodes, strict=True)))

    def _episode(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        rng, drawn = np.random.RandomState([self._seed, number, 1]), []
        for index in self._choose_classes(number, rng):
            examples = self._classes[index]
            examples = examples[rng.choice(len(examples), self._shots, replace=False)]
            examples = np.rot90(examples, rng.randint(4), (1, 2)) if self._rotate else examples
            scale = 255 if examples.dtype == np.uint8 else 1
            drawn.append(examples.reshape(self._shots, -1).astype(np.float32) / scale)
        labels = np.concatenate([rng.permutation(self._ways) for _ in range(self._shots)])
        examples = np.stack(drawn)[labels, np.arange(len(labels)) // self._ways]
        return 1 - examples if self._invert else examples, np.eye(self._ways, dtype=np.float32)[
            labels
        ]

    def _choose_classes(self, number: int, rng: np.random.RandomState) -> Sequence[int]:
        """The class of each label."""
        if not self.num_tasks:
            return rng.choice(len(self._classes), self._ways, replace=False).tolist()
        task = int(batch_rows(self.num_tasks, 1, self._seed, number)[0])
        group, labelling = divmod(task, math.factorial(self._ways))
        left, chosen = self._grouped[group * self._ways :][: self._ways].tolist(), []
        while left:
            labelling, place = divmod(labelling, len(left))
            chosen.append(left.pop(place))
        return chosen
