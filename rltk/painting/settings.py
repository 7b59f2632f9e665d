"""Settings of the painting agent."""

from rltk.errors import UserError
from rltk.settings.base import Settings, setting
from rltk.settings.learning import SupervisedSettings


class PainterSettings(Settings):
    """The painter: what an actor file records."""

    brush: str = setting(
        "curve", "curve, rectangle, triangle, disc, robot, or module:Class for your own Brush."
    )
    image_size: int = setting(
        32, "Pixels along the canvas: a multiple of 8.", minimum=8, maximum=256
    )
    strokes_per_step: int = setting(5, "Strokes in one action.", minimum=1, maximum=32)
    episode_length: int = setting(8, "Steps in one painting.", minimum=1, maximum=10_000)
    widths: tuple[float, ...] = setting(
        (1.0,),
        "Factors on the brush's width, each for an equal part of an episode. 1,0.3 paints "
        "broadly, then finely.",
        minimum=0,
        maximum=1,
    )
    background: str = setting("black", "The blank canvas.", choices=("black", "white"))
    painter_networks: str = setting(
        "cells",
        "The actor and the critic: small ones made for a CPU, or the paper's ResNet-18s.",
        choices=("cells", "resnet"),
        before="cells",
    )
    actor_width: int = setting(
        64,
        "Features at each place in the actor, or in the first stage of each ResNet.",
        minimum=4,
        maximum=1024,
    )
    mask: str = setting(
        "edges",
        "What a masked reward weighs: edges; saliency, from ResNet-18; or module:fn, from images "
        "[B, H, W, 3] to weights [B, H, W], as tensors.",
    )
    mask_input: bool = setting(False, "Show the actor the mask, as a tenth channel.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.image_size % 8:
            raise UserError(f"--image_size={self.image_size}: must be a multiple of 8")
        if not 1 <= len(self.widths) <= self.episode_length:
            raise UserError(f"--widths needs from 1 to {self.episode_length} factors")

    @property
    def blank(self) -> float:
        """The value of every channel of the blank canvas."""
        return float(self.background == "white")


class PaintSettings(
    SupervisedSettings, PainterSettings, learning_rate=((0, 0.0), (50, 2e-3), (3_000, 1e-4))
):
    """The painter, and its training."""

    mode: str = setting(
        "ddpg",
        "ddpg trains an actor on pictures; pretrain, on synthetic strokes; renderer trains the "
        "neural renderer.",
        choices=("ddpg", "pretrain", "renderer"),
    )
    data: str = setting(
        "",
        "A folder of images; photos, mnist or shapes, built in; or celeba, pascal, sketchy, cats "
        "or all, from --data_dir. Empty: photos if the data extra is installed, otherwise shapes.",
        needs="mode=ddpg",
    )
    data_dir: str = setting("", "Where a named data set was unpacked.", may_change=True)
    mirror: bool = setting(True, "Mirror half of the training pictures.")
    primed: float = setting(
        0.0,
        "Share of training episodes that start from a blur of their target, as the patches of a "
        "large picture do.",
        minimum=0,
        maximum=1,
        needs="mode=ddpg",
    )
    renderer: str = setting(
        "",
        "The folder of a --mode=renderer run, to paint with or to train further. "
        "Empty: the analytic one.",
        needs="mode=ddpg|renderer",
    )
    raster: bool = setting(
        False, "Play episodes on the reference raster; learn through --renderer."
    )
    reward: str = setting(
        "l2",
        "What the agent learns from. cm and cml1 are l2 and l1 under the --mask.",
        choices=("l2", "l1", "l1_penalized", "cm", "cml1", "adversarial"),
        needs="mode=ddpg",
    )
    saliency_weights: str = setting(
        "",
        "timm's ResNet-18 as a .safetensors file. Empty: fetch it from Hugging Face.",
        may_change=True,
    )
    model_based: bool = setting(
        True, "Learn through the renderer. Off: plain DDPG.", needs="mode=ddpg"
    )
    gamma: float = setting(0.5, "Discount of one step.", minimum=0, maximum=1, needs="mode=ddpg")
    target_tau: float = setting(0.01, "How fast target networks follow.", above=0, maximum=1)
    action_noise: float = setting(
        0.0,
        "Each episode's action noise has a deviation from 0 to this.",
        minimum=0,
        maximum=1,
        needs="mode=ddpg",
    )
    num_envs: int = setting(32, "Pictures painted together.", minimum=1, maximum=4096)
    updates_per_episode: int = setting(16, "Updates between batches of episodes.", minimum=1)
    replay_size: int = setting(4096, "Transitions kept.", minimum=1, needs="mode=ddpg")
    actor_rate_scale: float = setting(
        1.0, "The actor's learning rate, as a share of --learning_rate.", minimum=0
    )
    step_images: int = setting(
        11, "Validation pictures logged at every step.", minimum=0, may_change=True
    )
    final_images: int = setting(
        50, "Validation pictures logged when finished.", minimum=0, may_change=True
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.painter_networks == "resnet" and self.batch_size == 1:
            raise UserError(
                "--painter_networks=resnet has batch norm, so it needs --batch_size=2 or more"
            )


class PictureSettings(Settings):
    """Painting one picture."""

    image: str = setting("", "Paint this file into --logdir, and train nothing.")
    actor: str = setting(
        "",
        "An actor.npz, or its run folder: the painter of --image, or the weights that training "
        "starts from. Empty: the shipped actor, or random weights.",
    )
    strokes: int = setting(2_000, "The most strokes to use.", minimum=1, maximum=100_000)
    refine: int = setting(
        20,
        "Gradient steps on each action; 0 keeps strokes as the actor drew them.",
        minimum=0,
        maximum=10_000,
    )
