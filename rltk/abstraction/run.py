"""State abstraction in a run folder."""

from typing import Any

from rltk.abstraction.partition_job import PartitionJob
from rltk.abstraction.problem import Problem
from rltk.abstraction.settings import (
    AbstractionSettings,
    CollectionSettings,
    PipelineSettings,
    PlanSettings,
)
from rltk.abstraction.variational_job import VariationalJob
from rltk.errors import collecting_warnings
from rltk.runs.loop import run_job
from rltk.settings import EnvSettings, RunSettings
from rltk.settings.resuming import resumed


@collecting_warnings()
def train_abstraction(
    run: RunSettings,
    env: EnvSettings,
    collection: CollectionSettings,
    pipeline: PipelineSettings,
    model: AbstractionSettings,
    plan: PlanSettings,
) -> dict[str, Any]:
    """Collects or loads transitions, fits clusters, plans and evaluates. Returns result.json.

    With `collection.data`, `env.env` may be empty. The plan is then exported but not played.
    """
    groups = resumed(run, env, collection, pipeline, model, plan)
    run, env, collection, pipeline, model, plan = groups
    problem = Problem(env, collection, pipeline, run.seed)
    job = PartitionJob if model.method == "partition" else VariationalJob
    return run_job("abstraction", lambda: job(problem, model, plan, run.seed), run, groups[1:])
