"""Random inputs that the cases of several packages share."""

STEPS = 4


def normals(rng, shape, names):
    """A standard normal array of `shape` for each word in `names`."""
    return {name: rng.normal(size=shape) for name in names.split()}


def truncation(rng, batch, *cells):
    return {
        "truncated": rng.random((STEPS, batch)) < 0.3,
        "final_values": rng.normal(size=(STEPS, batch, *cells)),
    }


def rollout(rng, batch, names=""):
    """Steps with both kinds of episode end, and a further `[T, B]` array for each of `names`."""
    return {
        **normals(rng, (STEPS, batch), f"rewards {names}"),
        "discounts": 0.9 * (rng.random((STEPS, batch)) < 0.8),
        **truncation(rng, batch),
    }


def bootstrapped(rng, batch, names=""):
    return rollout(rng, batch, names) | normals(rng, batch, "bootstrap_value")
