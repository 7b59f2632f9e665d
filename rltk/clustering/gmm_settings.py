"""Settings of the Gaussian mixture."""

from rltk.settings.base import Settings, setting


class GMMSettings(Settings):
    """The mixture of diagonal Gaussians. One step is a step of EM on all the data."""

    data: str = setting(
        "", "A .csv, .npy or .npz file with one point in each row. Empty: three built-in clusters."
    )
    array: str = setting("", "The array to read from an .npz file that holds several.")
    columns: str = setting(
        "", "The columns to fit, by name or by number from 1, separated by commas. Empty: all."
    )
    components: int = setting(3, "Gaussians in the mixture.", minimum=1, maximum=4096)
    starts: int = setting(
        8, "Starting points to try for a few steps; EM runs from the best.", minimum=1, maximum=1000
    )
    tolerance: float = setting(
        1e-5,
        "Stop once a step changes the log-likelihood by at most this, per number in the data.",
        minimum=0,
    )
    min_variance: float = setting(1e-6, "Floor of the variances, in the data's units.", above=0)
    prior_shape: float = setting(
        -1.0, "Shape of an inverse-gamma prior on the variances, such as 1.", minimum=-1
    )
    prior_scale: float = setting(
        0.0, "Scale of that prior, such as 1. Shape -1 with scale 0 is no prior.", minimum=0
    )
