import functools

import tensorflow.compat.v1 as tf

from rltk import painting
from tests.conformance.harness import Case

DISCS = functools.partial(painting.render_alpha, brush=painting.Disc(), size=4)


def uniform(**shapes):
    return lambda rng, batch: {name: rng.uniform(size=(batch, *s)) for name, s in shapes.items()}


def stages(rng, batch):
    return uniform(shapes=(2, 3))(rng, batch) | {"stage": rng.integers(2, size=batch)}


PICTURE = (4, 4, 3)
CASES = [
    Case(painting.render_alpha, uniform(shapes=(2, 10)), {"brush": painting.Curve(), "size": 4}),
    Case(painting.blend, uniform(canvas=PICTURE, alpha=(2, 4, 4), colours=(2, 3))),
    Case(painting.paint_strokes, uniform(canvas=PICTURE, strokes=(2, 6)), {"renderer": DISCS}),
    Case(painting.staged_alpha, stages, {"renderers": [DISCS, lambda x: 1 - DISCS(x)]}),
    Case(
        painting.refine_strokes,
        uniform(canvas=PICTURE, target=PICTURE, strokes=(1, 6)),
        {"renderer": DISCS, "steps": 2},
    ),
    Case(
        painting.pixel_reward,
        uniform(canvas=PICTURE, next_canvas=PICTURE, target=PICTURE, mask=(4, 4)),
        {"kind": "cml1"},
    ),
    Case(
        painting.gradient_penalty,
        uniform(real=(3,), fake=(3,)),
        {"discriminator": lambda x: 2 * tf.reduce_sum(x, -1)},
    ),
    Case(painting.edge_mask, uniform(images=PICTURE)),
    Case(painting.rescale_mask, uniform(weights=(4, 4))),
]
