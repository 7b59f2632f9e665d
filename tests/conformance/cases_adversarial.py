from rltk import adversarial
from tests.conformance.harness import Case


def examples(rng, batch):
    return {"inputs": rng.uniform(size=(batch, 2)), "labels": rng.integers(2, size=batch)}


CASES = [
    Case(
        adversarial.pgd,
        examples,
        {"classifier": lambda x: 2 * x, "radius": 0.1, "steps": 2, "step_size": 0.1},
    ),
    Case(
        adversarial.adversarial_loss,
        examples,
        {"network": lambda x, _: 2 * x, "attacker": adversarial.NoOpAttacker(), "variables": []},
    ),
]
