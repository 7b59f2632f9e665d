import tensorflow.compat.v1 as tf


def evaluate(session, builder, *arguments, **options):
    """The loss, and its sum's gradient for each float argument; `None` where there is none."""
    tensors = [tf.constant(x) for x in arguments]
    loss = builder(*tensors, **options).loss
    gradients = tf.gradients(loss, [x for x in tensors if x.dtype.is_floating])
    return session.run(loss), *(x if x is None else session.run(x) for x in gradients)
