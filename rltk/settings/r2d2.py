"""Settings of sequence replay, and of the R2D2 agent."""

from rltk.errors import UserError
from rltk.settings.base import setting
from rltk.settings.learning import ReplaySettings
from rltk.settings.values import Schedule


class SequenceReplaySettings(ReplaySettings):
    """Replay of sequences."""

    batch_size: int = setting(32, "Sequences in one update.", minimum=1, maximum=2**20)
    burn_in: int = setting(
        4, "A sequence's first steps, which only refresh its stored state.", minimum=0, maximum=1024
    )
    trace_length: int = setting(
        16, "The steps after those, which are trained on.", minimum=1, maximum=1024
    )
    sequence_period: int = setting(
        0, "Steps between the starts of sequences; 0 for half of --trace_length.", minimum=0
    )
    priority_max_share: float = setting(
        0.9,
        "Share of a sequence's largest TD error in its priority. The rest is their mean.",
        minimum=0,
        maximum=1,
        needs="prioritized=true",
    )

    def replay_window(self) -> tuple[int, int]:
        return self.burn_in + self.trace_length, self.trace_length

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.sequence_period > self.trace_length:
            raise UserError(
                f"--sequence_period={self.sequence_period} is above --trace_length="
                f"{self.trace_length}, so some steps would never be trained on"
            )
        if self.hindsight != "none":
            raise UserError("sequence replay has no --hindsight")
        if self.demonstrations:
            raise UserError(
                "--demonstrations hold no recurrent states, which sequence replay needs"
            )


class R2D2Settings(
    SequenceReplaySettings,
    gamma=0.997,
    n_step=5,
    prioritized=True,
    priority_exponent=0.9,
    importance_exponent=0.6,
    train_every=32,
    max_grad_norm=40.0,
):
    """R2D2."""

    core: str = setting("lstm", "The recurrent core.", choices=("lstm", "gru"))
    features: int = setting(
        64, "Width of the network's features, the core and the head.", minimum=1, maximum=16_384
    )
    epsilon: Schedule = setting(
        0.4,
        "The highest probability of a random action: a number, or step:value points. Each episode "
        "draws its own, evenly in the logarithm, between this and --least_epsilon.",
        above=0,
        maximum=1,
    )
    least_epsilon: float = setting(
        0.001, "The lowest such probability, unless --epsilon is lower.", above=0, maximum=1
    )
    target_period: int = setting(100, "Updates between copies to the target network.", minimum=1)
