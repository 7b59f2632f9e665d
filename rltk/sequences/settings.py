"""Settings of the sequence generators."""

from rltk.errors import UserError
from rltk.settings.base import setting
from rltk.settings.learning import SupervisedSettings


class TextSettings(SupervisedSettings):
    """Reading text."""

    encoding: str = setting(
        "", "Of the text, such as shift_jis. Empty: detect it.", may_change=True
    )
    embedding: int = setting(32, "Numbers for one token.", minimum=1, maximum=4096)


class CharRNNSettings(TextSettings, learning_rate=((0, 5e-3), (2_000, 5e-4))):
    """The character model, and what it writes."""

    data: str = setting(
        "", "Text files, or folders of them, with commas. Empty: the Python Language Reference."
    )
    hidden: tuple[int, ...] = setting(
        (128, 128, 128), "Widths of the LSTMs.", minimum=1, maximum=4096
    )
    length: int = setting(64, "Characters in a training example.", minimum=2, maximum=10_000)
    prompt: str = setting("", r"The text to continue; \n is a new line.", may_change=True)
    sample_length: int = setting(
        1_000, "Characters to write.", minimum=0, maximum=10**5, may_change=True
    )
    temperature: float = setting(
        0.8, "Divides the logits; 0 is greedy.", minimum=0, may_change=True
    )
    top_k: int = setting(
        0, "Draw among this many characters; 0 for all.", minimum=0, maximum=10**6, may_change=True
    )
    top_p: float = setting(
        1.0, "Draw among the likeliest with this mass.", above=0, maximum=1, may_change=True
    )
    stop: str = setting("", "Stop at any of these characters.", may_change=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.hidden:
            raise UserError("--hidden needs at least one width")


class SeqGANSettings(
    TextSettings, batch_size=64, learning_rate=((0, 0.02), (1_500, 3e-3)), eval_every=50
):
    """SeqGAN. --steps counts all three phases: likelihood, discriminator, adversarial."""

    data: str = setting(
        "", "A text file with one sequence on each line, of tokens and spaces. Empty: the oracle."
    )
    vocabulary: int = setting(
        500, "The oracle's tokens, or the most of yours.", minimum=3, maximum=10**5
    )
    length: int = setting(20, "Tokens in a sequence.", minimum=2, maximum=1_000)
    oracle_examples: int = setting(10_000, "Sequences that it writes.", minimum=10, maximum=10**6)
    hidden: int = setting(32, "Width of the generator's LSTM.", minimum=1, maximum=4096)
    likelihood_steps: int = setting(1_500, "Steps of the first phase.", minimum=0)
    discriminator_steps: int = setting(1_000, "Steps of the second.", minimum=0)
    discriminator_rate: float = setting(3e-3, "Its learning rate.", minimum=0)
    discriminator_widths: tuple[int, ...] = setting(
        (4,), "How many tokens its filters read.", minimum=1, maximum=64, before=(4,)
    )
    discriminator_filters: int = setting(
        128, "Filters of each width.", minimum=1, maximum=1024, before=128
    )
    discriminator_dropout: float = setting(
        0.0, "The share of its features that training drops.", minimum=0, maximum=0.99, before=0.0
    )
    generator_every: int = setting(
        1, "In the third phase, the generators learn on one step in this many.", minimum=1, before=1
    )
    policy_rate: float = setting(1e-3, "The generator's learning rate in the third.", minimum=0)
    rollouts: int = setting(16, "Completions of each prefix.", minimum=1, maximum=1024)
    rollout_tau: float = setting(0.2, "How fast the rollout network follows.", above=0, maximum=1)
    baseline: bool = setting(True, "Subtract the batch's mean reward at each place.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.discriminator_widths:
            raise UserError("--discriminator_widths needs at least one width")
        if self.baseline and self.batch_size == 1:
            raise UserError("--batch_size=1 needs --nobaseline, or every advantage is 0")
