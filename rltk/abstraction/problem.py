"""From settings to the rows to learn from, and the environments to be scored in."""

import dataclasses
from typing import Any

import numpy as np
from gymnasium import spaces

from rltk.abstraction import prepare_transitions
from rltk.abstraction.collection import collect_transitions, label_with_policies
from rltk.abstraction.columns import column_space
from rltk.abstraction.settings import CollectionSettings, PipelineSettings
from rltk.data import read_transitions
from rltk.data.transitions import Columns, observed_names
from rltk.envs import EnvSpec
from rltk.envs.source import EnvSource
from rltk.envs.spaces import discrete_actions
from rltk.envs.transition_columns import require_row_shape
from rltk.errors import UserError
from rltk.files import user_path
from rltk.graph.nests import name_leaves
from rltk.settings import EnvSettings
from rltk.settings.values import names_in


class Problem:
    """Collects or loads transitions, and prepares them. `env.env` may be empty if there is a file.

    Attributes:
        tasks: The names of several tasks, or none for a single one.
        policies: The saved DQNs that gave the Q-values, if any.
        source: The environment of the first task's final score, if there is one.
        spec: What the exported policy sees and does.
        dataset: The prepared rows.
        collected: The rows as they were collected, if they are to be saved.
    """

    def __init__(
        self, env: EnvSettings, own: CollectionSettings, pipeline: PipelineSettings, seed: int
    ) -> None:
        self._env, self._own, self.gamma, self.tasks = env, own, own.gamma, names_in(own.tasks)
        texts = names_in(own.policy) if self.tasks else filter(None, [own.policy])
        self.policies = [user_path(text) for text in texts]
        self.source = self.source_for(self.tasks[0] if self.tasks else "")
        actions = discrete_actions(self.source.spec) if self.source else None
        columns = self._load() if own.data else self._collect(pipeline, seed)
        self.collected = columns if own.save_transitions else None
        try:
            self.dataset = prepare_transitions(
                columns, pipeline, actions=actions, tasks=self.tasks, gamma=own.gamma, seed=seed
            )
        except UserError as error:
            raise UserError(f"{own.data or 'the collected rows'}: {error}") from None
        count = self.dataset.train["q_values"].shape[2]
        self.spec = self.source.spec if self.source else _spec_of(columns, count)

    def source_for(self, task: str) -> EnvSource | None:
        """The environment in which the plan for `task` is scored; empty for the env's own task."""
        return self._make(task, self._own.held_out_kwargs) if self._env.env else None

    def _make(self, task: str, changes: dict[str, Any]) -> EnvSource:
        options = self._env.env_kwargs | changes | ({"task": task} if task else {})
        return EnvSource(dataclasses.replace(self._env, env_kwargs=options))

    def _collect(self, pipeline: PipelineSettings, seed: int) -> Columns:
        own = self._own
        rows = min(own.rows, pipeline.limit_rows or own.rows)
        if not self.source:
            raise UserError("give --data, or an --env to collect transitions from")

        def collect(rows: int, changes: dict[str, Any], seed: int) -> Columns:
            sources = [self._make(task, changes) for task in self.tasks or [""]]
            how = {"policies": self.policies, "epsilon": own.epsilon, "gamma": own.gamma}
            return collect_transitions(sources, rows, seed=seed, **how)  # type: ignore[arg-type]

        if not own.held_out_kwargs:
            return collect(rows, {}, seed)
        held = int(rows * pipeline.validation_fraction)
        rest = collect(rows - held, {}, seed)
        last = collect(held, own.held_out_kwargs, seed + 2**31)
        if any(last.get(name, np.zeros(())).shape[1:] != rest[name].shape[1:] for name in rest):
            raise UserError("--held_out_kwargs must not change the environment's spaces")
        columns = {name: np.concatenate([rest[name], last[name]]) for name in rest}
        return columns | {"held_out": np.arange(rows) >= rows - held}

    def _load(self) -> Columns:
        path = user_path(self._own.data)
        columns = read_transitions(path, min_rows=2)
        if self.source:
            parts = name_leaves("observation", self.source.spec.timestep().observation)
            try:
                for name in sorted(parts.keys() ^ set(observed_names(columns))):
                    raise UserError(f"column {name} is {'missing' if name in parts else 'extra'}")
                for name, part in parts.items():
                    require_row_shape(name, columns[name], part)
            except UserError as error:
                raise UserError(f"{path} does not fit the environment: {error}") from None
        if not self.policies:
            if not columns.keys() & {"q_values", "info_q_values"}:
                raise UserError(
                    f"{path}: column q_values is missing; add it, or give --env and a finished "
                    "DQN run as --policy"
                )
            return columns
        if not self.source:
            raise UserError("--policy needs the --env that it was trained on")
        return label_with_policies(columns, self.source.spec, self.policies)


def _spec_of(columns: Columns, num_actions: int) -> EnvSpec:
    parts = {name: column_space(name, columns) for name in observed_names(columns)}
    named = spaces.Dict({name.removeprefix("observation_"): part for name, part in parts.items()})
    space = parts["observation"] if list(parts) == ["observation"] else named
    if name_leaves("observation", EnvSpec(space, space).timestep().observation).keys() != set(
        parts
    ):
        raise UserError(
            f"the columns {', '.join(parts)} must be observation alone, or each observation_<part> "
            "with only letters, digits and underscores"
        )
    return EnvSpec(space, spaces.Discrete(num_actions), masked="action_mask" in columns)
