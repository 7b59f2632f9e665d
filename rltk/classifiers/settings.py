"""Settings of the methods that classify images."""

from rltk.settings.base import setting
from rltk.settings.learning import SupervisedSettings


class ClassifierSettings(SupervisedSettings):
    """Learning from images with classes."""

    data: str = setting(
        "",
        "A folder with a folder of images for each class; or mnist, shapes or glyphs. Empty: mnist "
        "if the data extra is installed, and otherwise shapes.",
    )
    image_size: int = setting(
        28, "Images are scaled and cropped to this side.", minimum=4, maximum=256
    )


class AdversarialSettings(
    ClassifierSettings, batch_size=64, learning_rate=((0, 3e-3), (1_500, 1e-4))
):
    """The classifier and its attackers. Radii and step sizes are for pixels from 0 to 1."""

    width: int = setting(16, "Channels of the first convolution.", minimum=1, maximum=512)
    jostle: int = setting(
        0, "Slightly warped copies of each training image.", minimum=0, maximum=100
    )
    radius: float = setting(
        0.1, "Of the attack in training; 0 trains plainly.", minimum=0, maximum=1
    )
    attack_steps: int = setting(3, "Its steps.", minimum=0, maximum=10_000)
    step_size: float = setting(0.05, "Their size.", minimum=0, maximum=1)
    targeted: bool = setting(False, "Train against attacks that aim at a random class.")
    clean_start: float = setting(
        0.2, "Probability that a batch starts without noise.", minimum=0, maximum=1
    )
    label_smoothing: float = setting(
        0.1, "Share of a label given to all classes.", minimum=0, maximum=1
    )
    weight_decay: float = setting(1e-4, "On the kernels.", minimum=0)
    eval_radius: float = setting(
        0.1, "Of the untargeted attack that scores it.", minimum=0, maximum=1, may_change=True
    )
    eval_attack_steps: int = setting(
        40,
        "Its steps, each a tenth of the radius or more.",
        minimum=1,
        maximum=10_000,
        may_change=True,
    )
    eval_restarts: int = setting(5, "Its restarts.", minimum=1, maximum=1_000, may_change=True)


class FewShotSettings(
    ClassifierSettings, data="glyphs", batch_size=4, learning_rate=((0, 3e-3), (1_500, 3e-4))
):
    """MAML. A batch is so many episodes, and the classes are split 70:10:20."""

    test_data: str = setting("", "Score on all the classes of these data instead.", may_change=True)
    ways: int = setting(5, "Classes in an episode.", minimum=2, maximum=1_000)
    shots: int = setting(1, "Examples of each to learn from.", minimum=1, maximum=1_000)
    queries: int = setting(3, "Examples of each to be scored on.", minimum=1, maximum=1_000)
    rotate: bool = setting(True, "Turn training classes by multiples of 90 degrees.")
    invert: bool = setting(False, "Invert the pixels, for dark strokes on white.")
    fixed_groups: bool = setting(False, "Train on fixed groups of classes, in every labelling.")
    width: int = setting(16, "Channels of each convolution.", minimum=1, maximum=512)
    inner_rate: float = setting(0.4, "Of adaptation.", minimum=0)
    inner_steps: int = setting(1, "Its steps in training.", minimum=1, maximum=20)
    first_order: bool = setting(False, "Leave out second derivatives.")
    eval_inner_steps: int = setting(
        3, "Its steps in evaluation.", minimum=0, maximum=1_000, may_change=True
    )
    eval_episodes: int = setting(
        600, "In the final score.", minimum=2, maximum=10**6, may_change=True
    )


class ENASSettings(ClassifierSettings, image_size=14, learning_rate=((0, 5e-3), (1_500, 5e-4))):
    """The search. Each step trains the child once, and then the controller."""

    layers: int = setting(4, "Of the child.", minimum=1, maximum=32)
    branches: int = setting(1, "Operations summed in each layer.", minimum=1, maximum=8)
    width: int = setting(16, "Its channels.", minimum=1, maximum=512)
    uniform_child: bool = setting(
        False, "Train the shared weights on uniform architectures, so that they favour none."
    )
    architecture: str = setting(
        "", "Search nothing, and train this one, such as conv3,max3,conv5,conv3."
    )
    warmup: int = setting(300, "Steps before the controller learns.", minimum=0)
    controller_rate: float = setting(3e-3, "Its learning rate.", minimum=0)
    temperature: float = setting(1.0, "Divides its logits.", above=0)
    tanh_constant: float = setting(0.0, "Bounds them; 0 for no bound.", minimum=0)
    entropy_weight: float = setting(1e-3, "Of its entropy bonus.", minimum=0)
    baseline_decay: float = setting(0.95, "Of its moving baseline.", minimum=0, maximum=1)
