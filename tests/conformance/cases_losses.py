import numpy as np
import tensorflow.compat.v1 as tf

from rltk import losses
from tests.conformance.harness import Case
from tests.conformance.sequences import STEPS, bootstrapped, normals, rollout, truncation

ACTIONS = 3
ATOMS = np.array([-2.0, -0.5, 0.0, 1.0, 2.5, 3.0])


def together(*parts):
    """Inputs made of several parts, each a function of `rng` and `batch`."""
    return lambda rng, batch: {
        name: array for part in parts for name, array in part(rng, batch).items()
    }


def floats(names, *sizes, lead=()):
    return lambda rng, batch: normals(rng, (*lead, batch, *sizes), names)


def actions(names, lead=()):
    return lambda rng, batch: {
        name: rng.integers(ACTIONS, size=(*lead, batch)) for name in names.split()
    }


def probs(name, lead=()):
    return lambda rng, batch: {name: rng.dirichlet(np.ones(ACTIONS), (*lead, batch))}


def chances(name, *sizes, lead=()):
    return lambda rng, batch: {name: rng.uniform(0.1, 1, (*lead, batch, *sizes))}


def atoms(rng, batch):
    return {"atoms": ATOMS, "next_atoms": ATOMS}


def pixels(rng, batch):
    return {"observations": rng.random((STEPS + 1, batch, 4, 7, 2))}


T = (STEPS,)
step = together(floats("reward"), chances("discount"))
q_step = together(step, actions("action"), floats("q next_q", ACTIONS))
selector = floats("next_q_selector", ACTIONS)
categorical_step = together(
    step, atoms, actions("action"), floats("logits next_logits", ACTIONS, len(ATOMS))
)
q_steps = together(rollout, actions("actions", T), floats("q", ACTIONS, lead=T))
next_steps = together(actions("next_actions", T), floats("next_q", ACTIONS, lead=T))
value_steps = together(bootstrapped, floats("values", lead=T))
policy_steps = together(value_steps, actions("actions", T), floats("policy", ACTIONS, lead=T))
LAMBDA = {"lambda_": 0.9}

CASES = [
    Case(losses.huber, floats("error"), any_rank=("error",)),
    Case(losses.td_learning, together(step, floats("value next_value"))),
    Case(losses.qv_max, together(step, floats("value"), floats("next_q", ACTIONS))),
    Case(losses.q_learning, q_step, {"huber_delta": 1.0}),
    Case(losses.double_q_learning, together(q_step, selector)),
    Case(losses.persistent_q_learning, q_step),
    Case(losses.sarsa, together(q_step, actions("next_action"))),
    Case(losses.expected_sarsa, together(q_step, probs("next_probs"))),
    Case(
        losses.qv_learning,
        together(step, actions("action"), floats("q", ACTIONS), floats("next_value")),
    ),
    Case(losses.td_lambda, value_steps, LAMBDA),
    Case(
        losses.q_lambda,
        together(q_steps, floats("next_q", ACTIONS, lead=T), chances("lambda_", lead=T)),
    ),
    Case(losses.sarsa_lambda, together(q_steps, next_steps), LAMBDA),
    Case(
        losses.retrace_core,
        together(
            q_steps, next_steps, probs("next_probs", T), chances("next_behaviour_probs", lead=T)
        ),
        LAMBDA,
    ),
    Case(
        losses.retrace,
        together(
            q_steps,
            floats("target_q", ACTIONS, lead=T),
            probs("probs", T),
            chances("behaviour_probs", lead=T),
        ),
        LAMBDA | {"back_prop": True},
    ),
    Case(
        losses.categorical_td_learning,
        together(step, atoms, floats("logits next_logits", len(ATOMS))),
    ),
    Case(losses.categorical_q_learning, categorical_step),
    Case(losses.categorical_double_q_learning, together(categorical_step, selector)),
    Case(
        losses.quantile_regression,
        together(floats("quantiles", 4), floats("samples", 6), chances("levels", 4)),
    ),
    Case(
        losses.quantile_q_learning,
        together(step, actions("action"), floats("quantiles next_quantiles", ACTIONS, 4)),
        {"huber_delta": 1.0},
    ),
    Case(
        losses.truncated_quantile_td_learning,
        together(step, floats("quantiles next_quantiles", 2, 4)),
        {"dropped": 1},
    ),
    Case(
        losses.munchausen_q_learning,
        together(step, actions("action"), floats("q next_q target_q", ACTIONS)),
        {"temperature": 0.5},
    ),
    Case(losses.discrete_sac_actor, floats("logits q", ACTIONS), {"temperature": 0.5}),
    Case(
        losses.rescaled_n_step_q_learning,
        together(
            floats("q next_q next_q_selector", ACTIONS, lead=T),
            actions("actions", T),
            floats("rewards", lead=T),
            chances("discounts", lead=T),
        ),
        {"n": 2},
    ),
    Case(losses.behavior_cloning, together(floats("policy", ACTIONS), actions("actions"))),
    Case(losses.action_regression, floats("predicted action", ACTIONS)),
    Case(losses.td3_bc, together(floats("q"), floats("predicted action", ACTIONS))),
    Case(losses.expectile_regression, floats("value target")),
    Case(losses.advantage_weighted_regression, floats("log_prob advantage"), {"max_weight": 4.0}),
    Case(losses.conservative_penalty, together(floats("q", ACTIONS), actions("action"))),
    Case(losses.reinforce, floats("log_prob advantage")),
    Case(losses.ppo, floats("log_prob old_log_prob advantage")),
    Case(
        losses.policy_gradient,
        together(floats("policy", ACTIONS), actions("actions"), floats("advantages")),
    ),
    Case(losses.policy_entropy, floats("policy", ACTIONS), {"normalize": True}),
    Case(
        losses.dpg,
        floats("action", ACTIONS),
        {"q": lambda action: tf.reduce_sum(tf.sin(action), -1), "dqda_clipping": 0.5},
    ),
    Case(losses.a2c, policy_steps, LAMBDA | {"entropy_cost": 0.1}),
    Case(losses.impala, together(policy_steps, floats("behaviour_policy", ACTIONS, lead=T))),
    Case(losses.pixel_control_rewards, pixels, {"cell_size": 2}),
    Case(
        losses.pixel_control,
        together(
            pixels,
            actions("actions", T),
            floats("q", 2, 3, ACTIONS, lead=(STEPS + 1,)),
            lambda rng, batch: truncation(rng, batch, 2, 3),
        ),
        {"cell_size": 2, "discounts": 0.9},
    ),
]
