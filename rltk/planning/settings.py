"""Settings of the swarm planners."""

from rltk.errors import UserError
from rltk.settings.base import Settings, setting

_MAX_SAMPLES = 10**9


class SwarmSettings(Settings):
    """The search. A sample is one step of one walker's simulator."""

    walkers: int = setting(100, "Copies of the simulator's state.", minimum=1, maximum=2**20)
    horizon: int = setting(
        40,
        "Simulator steps that a walker looks ahead; for Swarm Wave, only with --replan_every.",
        minimum=1,
        maximum=10**6,
    )
    samples: int = setting(
        0,
        "The most samples in one search; 0 is walkers times the steps looked ahead.",
        minimum=0,
        maximum=_MAX_SAMPLES,
    )
    balance: float = setting(
        1.0, "Exponent of the reward in the virtual reward.", minimum=0, maximum=20
    )
    dist_coef: float = setting(
        1.0, "Exponent of the distance in the virtual reward.", minimum=0, maximum=20
    )
    repeat: int = setting(
        1,
        "Steps that the real game holds each action, and the fewest that a walker does.",
        minimum=1,
        maximum=10**4,
    )
    repeat_mean: float = setting(
        0.0,
        "A walker holds an action for floor(max(repeat, |x|)) steps, where x is normal "
        "with this mean.",
        minimum=0,
        maximum=10**4,
    )
    repeat_std: float = setting(0.0, "The deviation of that x.", minimum=0, maximum=10**4)
    action_persistence: float = setting(
        0.0,
        "The probability that a walker keeps its action for another move.",
        minimum=0,
        maximum=1,
        before=0.0,
    )
    action_spread: float = setting(
        1.0,
        "Draw continuous actions from a range this many times as wide, and clip them. Above 1, "
        "many lie on the bounds.",
        above=0,
        maximum=1000,
    )
    reward_limit: float = setting(
        0.0, "Stop a search once a living walker has gained this much; 0 for no limit.", minimum=0
    )
    terminal: str = setting(
        "auto",
        "What a terminal state is. auto: a goal where the simulator reports success, else death.",
        choices=("auto", "death", "goal"),
    )
    penalty_kills: bool = setting(False, "A negative reward is death, as suits Pong.")
    rank_by: str = setting(
        "total", "The reward that walkers are compared by.", choices=("total", "latest")
    )
    freeze_best: bool = setting(False, "Keep one frozen walker on the best state so far.")
    scale_observations: bool = setting(
        False, "Take distances after mapping each bounded observation to [-1, 1]."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.freeze_best and self.walkers < 2:
            raise UserError("--freeze_best freezes one walker, so it needs --walkers=2 or more")
        if self.horizon < self.repeat:
            raise UserError(f"--horizon={self.horizon} is less than --repeat={self.repeat}")
        if 0 < self.samples < self.walkers * self.repeat:
            raise UserError(
                f"--samples={self.samples} is less than one move of every walker, which takes "
                f"{self.walkers * self.repeat:,}"
            )

    def budget(self, steps: int = 0) -> int:
        """The most samples in a search that looks `steps` ahead, by default `horizon`."""
        return self.samples or min(self.walkers * (steps or self.horizon), _MAX_SAMPLES)


class PlaySettings(Settings):
    """Playing with the planner. A step is one step of the real game."""

    planner: str = setting(
        "fmc",
        "fmc searches before every action. wave searches once for the whole game, and suits only "
        "deterministic ones. shooting is the baseline: the best of many random rollouts.",
        choices=("fmc", "wave", "shooting"),
    )
    search_preset: str = setting(
        "none",
        "auto: if the observation is a vector of real numbers and the search's flags are all at "
        "their defaults, use values that suit control tasks.",
        choices=("none", "auto"),
        before="none",
    )
    replan_every: int = setting(
        0,
        "Look only --horizon steps ahead, and search again after this many. "
        "A search in which all die leaves the last path in place. 0 looks to the end of the game.",
        minimum=0,
        needs="planner=wave",
    )
    driver: str = setting(
        "auto",
        "compiled searches an in-graph environment inside XLA; host saves and restores a "
        "Gymnasium environment; auto compiles when it can.",
        choices=("auto", "compiled", "host"),
    )
    eval_episodes: int = setting(1, "Games to play.", minimum=1, maximum=10**6, may_change=True)
    eval_max_steps: int = setting(
        0,
        "Cut games after this many steps; 0 uses the environment's limit, or 10,000 if it has "
        "none.",
        minimum=0,
        maximum=10**7,
    )
    skip_steps: int = setting(
        0, "Opening steps to play without planning, with the first or central action.", minimum=0
    )
    prior: str = setting(
        "", "A finished run's folder, whose policy proposes the walkers' actions. Empty: uniform."
    )
    prior_epsilon: float = setting(
        0.25, "The share of uniform actions among those of --prior.", minimum=0, maximum=1
    )
    copy_random_state: bool = setting(
        False, "Give walkers the game's own random state, so that they foresee random events."
    )
    atari_view: str = setting(
        "auto",
        "What Atari walkers see: the console's RAM, 42x42 grey frames, or the environment's "
        "observation. auto is ram, or observation with a --prior.",
        choices=("auto", "ram", "frames", "observation"),
    )
    gif: bool = setting(True, "Record the first game in game.gif.", may_change=True)
