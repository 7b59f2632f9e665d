"""Settings of the vector-quantised autoencoder."""

from rltk.settings.base import setting
from rltk.settings.learning import SupervisedSettings


class VQSettings(SupervisedSettings, learning_rate=((0, 3e-3), (2_000, 3e-4))):
    """The autoencoder. Each square patch of an image becomes a few codes."""

    data: str = setting(
        "",
        "A folder of images; mnist, for 5,000 digits; or shapes, for drawn ones. Empty: mnist if "
        "the data extra is installed, and otherwise shapes.",
    )
    image_size: int = setting(
        0,
        "Images are scaled and cropped to squares of this many pixels a side. 0: 4 patches for "
        "built-in data, and 8 for a folder.",
        minimum=0,
        maximum=1024,
    )
    patch_size: int = setting(7, "Pixels along a patch's side.", minimum=1, maximum=64)
    mode: str = setting(
        "hard",
        "hard takes the nearest code of one codebook; soft trains on a mean of drawn codes; blocks "
        "gives each of a patch's codes its own codebook.",
        choices=("hard", "soft", "blocks"),
    )
    codes_per_patch: int = setting(5, "Codes for one patch, in each stage.", minimum=1, maximum=64)
    codebook_size: int = setting(32, "Codes in a codebook.", minimum=2, maximum=2**16)
    code_width: int = setting(2, "Numbers in one code.", minimum=1, maximum=1024)
    stages: int = setting(1, "Residual stages, with their own codebooks.", minimum=1, maximum=16)
    num_samples: int = setting(
        10, "Draws for each code in soft mode.", minimum=1, maximum=1000, needs="mode=soft"
    )
    temperature: float = setting(
        0.001, "Divides the squared distances in soft mode.", above=0, needs="mode=soft"
    )
    hidden: tuple[int, ...] = setting(
        (64, 64), "Hidden widths of the encoder, and of the decoder.", minimum=1, maximum=16_384
    )
    commitment_cost: float = setting(0.25, "Weight of the commitment loss.", minimum=0)
    decay: float = setting(0.99, "Decay of the codebook's moving averages.", minimum=0, maximum=1)
    restart_below: float = setting(
        0.03, "Restart codes used less than this share of the mean; 0 never.", minimum=0, maximum=1
    )
