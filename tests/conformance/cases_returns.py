from rltk import returns
from tests.conformance.harness import Case
from tests.conformance.sequences import STEPS, bootstrapped, normals, rollout, truncation


def lengths(rng, batch):
    return {"sequence_lengths": rng.integers(1, STEPS + 1, batch)}


def running_sum(rng, batch):
    steps = normals(rng, (STEPS, batch), "sequence decay") | truncation(rng, batch)
    return steps | normals(rng, batch, "initial_value") | lengths(rng, batch)


def rewards(rng, batch):
    return {"rewards": 3 * rng.normal(size=batch)}


def values(rng, batch):
    return {"values": 3 * rng.normal(size=batch)}


def soft_step(rng, batch):
    step = {"action": rng.integers(0, 3, batch), "discount": rng.uniform(size=batch)}
    return step | normals(rng, batch, "reward") | normals(rng, (batch, 3), "target_q next_q")


CASES = [
    Case(returns.munchausen_rewards, soft_step, {"temperature": 0.5}),
    Case(returns.rescale_values, values, any_rank=("values",)),
    Case(returns.unscale_values, values, any_rank=("values",)),
    Case(returns.discounted_returns, bootstrapped),
    Case(returns.discounted_sum, running_sum),
    Case(
        returns.generalized_advantages,
        lambda rng, batch: bootstrapped(rng, batch, "values"),
        {"lambda_": 0.9},
    ),
    Case(
        returns.lambda_returns,
        lambda rng, batch: rollout(rng, batch, "next_values") | lengths(rng, batch),
        {"lambda_": 0.9, "back_prop": True},
    ),
    Case(returns.n_step_returns, lambda rng, batch: rollout(rng, batch, "next_values"), {"n": 3}),
    Case(returns.vtrace, lambda rng, batch: bootstrapped(rng, batch, "log_rhos values")),
    Case(returns.retrace, lambda rng, batch: bootstrapped(rng, batch, "log_rhos q_values values")),
    Case(returns.normalize, lambda rng, batch: normals(rng, (STEPS, batch), "x"), any_rank=("x",)),
    Case(returns.clip_rewards, rewards, any_rank=("rewards",)),
    Case(returns.squash_rewards, rewards, any_rank=("rewards",)),
]
