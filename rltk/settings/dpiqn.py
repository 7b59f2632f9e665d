"""Settings of DPIQN and its relatives."""

from rltk.errors import UserError
from rltk.settings.base import setting
from rltk.settings.dqn import DQNSettings

_LONGEST_WINDOW = 128


class DPIQNSettings(DQNSettings, history=4, batch_size=32):
    """DPIQN."""

    method: str = setting(
        "dpiqn",
        "dpiqn and the recurrent drpiqn predict the other players; dqn and drqn do not.",
        choices=("dpiqn", "drpiqn", "dqn", "drqn"),
    )
    branch_width: int = setting(
        64, "Width of each branch, and of its recurrent core.", minimum=1, maximum=16_384
    )
    branch_norm: bool = setting(
        False, "Layer normalisation on each branch, before its ReLU.", before=False
    )
    core: str = setting(
        "lstm", "The recurrent methods' core.", choices=("lstm", "gru"), needs="method=drpiqn|drqn"
    )
    trained_steps: int = setting(
        1, "How many of a history's last steps the recurrent methods learn from.", minimum=1
    )
    predict: str = setting(
        "all", "Whose actions to predict.", choices=("all", "teammates", "opponents")
    )
    other_actions: int = setting(
        0,
        "Actions that the other players have; 0 for as many as the agent.",
        minimum=0,
        maximum=2**16,
    )
    policy_weight: float = setting(
        1.0, "Weight of the loss on those predictions; lower it if it drowns the Q loss.", above=0
    )
    adaptive: bool = setting(True, "Give the Q loss more weight as the predictions improve.")
    max_q_weight: float = setting(
        10.0, "The most weight that --adaptive gives it.", minimum=1e-3, maximum=1e6
    )

    @property
    def infers_policies(self) -> bool:
        """Whether the method predicts the other players' actions."""
        return self.method in ("dpiqn", "drpiqn")

    @property
    def is_recurrent(self) -> bool:
        """Whether the method reads its history one frame at a time."""
        return self.method in ("drpiqn", "drqn")

    def replay_window(self) -> tuple[int, int]:
        return self.history, self.trained_steps

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.head == "iqn":
            raise UserError("--head=iqn is for the dqn command; here, use --head=quantile")
        if self.is_recurrent and self.history > _LONGEST_WINDOW:
            raise UserError(
                f"--method={self.method} takes a --history of {_LONGEST_WINDOW} at most"
            )
        flag = f"--trained_steps={self.trained_steps}"
        if self.trained_steps > 1 and not self.is_recurrent:
            raise UserError(f"{flag} needs a recurrent method, not --method={self.method}")
        if self.trained_steps > self.history:
            raise UserError(f"{flag} is more than --history={self.history}")
        if self.trained_steps > 1 and self.n_step > 1:
            raise UserError(f"{flag} cannot be combined with --n_step={self.n_step}")
