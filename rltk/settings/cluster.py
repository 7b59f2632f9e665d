"""Settings of the work that Ray spreads over processes and machines."""

from rltk.errors import UserError
from rltk.settings.base import Settings, setting


class RaySettings(Settings):
    """Ray."""

    ray_address: str = setting(
        "",
        "host:port of a cluster that this machine is a node of, or auto. Empty: a private "
        "instance on loopback.",
        may_change=True,
        before="",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if "://" in self.ray_address:
            raise UserError("--ray_address takes host:port; run the command on a cluster's node")


class ActorSettings(RaySettings):
    """The actors."""

    actors: int = setting(
        0,
        "Ray actors, each with --num_envs environments; 0 acts in this process, without Ray.",
        minimum=0,
        maximum=10_000,
        may_change=True,
        before=0,
    )
    queue_size: int = setting(
        1,
        "Unrolls that each actor may owe or hold. More keep actors busy, and add lag.",
        minimum=1,
        maximum=100,
        may_change=True,
        before=1,
    )
    replay_shares: int = setting(
        0,
        "Equal parts of a replay that links steps, so that actors' episodes stay apart; 0 makes "
        "one for each actor.",
        minimum=0,
        maximum=10_000,
        before=1,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.ray_address and not self.actors:
            raise UserError("--ray_address needs --actors")


class SweepSettings(RaySettings):
    """The sweep."""

    logdir: str = setting("", "The sweep's folder; it resumes. Empty: a new folder under runs/.")
    seeds: tuple[int, ...] = setting(
        (0, 1, 2), "Every choice of flags runs on each.", minimum=0, maximum=2**31 - 1
    )
    flags: str = setting("", 'Further flags for every trial, such as "--steps=5000 --double".')
    vary: str = setting(
        "",
        'Flags to vary, such as "gamma=0.9|0.99 hidden=64|64,64". With --samples, also '
        "name=uniform(low,high), log(low,high) or int(low,high).",
    )
    samples: int = setting(0, "Random choices to try; 0 tries the whole grid.", minimum=0)
    search_seed: int = setting(0, "Seed of those choices.", minimum=0, maximum=2**31 - 1)
    jobs: int = setting(0, "Trials at a time; 0 for as many as fit.", minimum=0, maximum=10_000)
    cpus_per_trial: int = setting(1, "Cores that Ray sets aside for each.", minimum=1, maximum=1024)
    metric: str = setting("", "The column of metrics.csv to draw. Empty: the return, or the first.")
    score: str = setting(
        "", "The key of result.json for the table. Empty: the evaluation return, or the first."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.seeds or len(set(self.seeds)) < len(self.seeds):
            raise UserError("--seeds needs one or more different seeds")
