"""Settings that every run, environment and agent share."""

from typing import Any

from rltk.settings.base import Settings, setting


class RunSettings(Settings):
    """The run."""

    logdir: str = setting(
        "",
        "The run folder; a run already in it resumes. Empty: a new folder under runs/.",
        may_change=True,
    )
    seed: int = setting(0, "Seed of every random choice.", minimum=0, maximum=2**31 - 1)
    steps: int = setting(
        100_000,
        "Train until this step. For agents, steps are summed over environments.",
        minimum=0,
        may_change=True,
    )
    log_every: int = setting(
        2_000, "Steps between rows of metrics.csv.", minimum=1, may_change=True
    )
    checkpoint_every: int = setting(
        -1,
        "Steps between checkpoints; 0 saves only at the end. -1 means 50,000, or a multiple if "
        "saving would take over a fiftieth of the time.",
        minimum=-1,
        may_change=True,
    )
    threads: int = setting(
        -1,
        "CPU threads inside one op; 0 uses every core. -1 chooses by the size of the network and "
        "the batch.",
        minimum=-1,
        maximum=1024,
        may_change=True,
    )
    onednn: bool = setting(
        False,
        "Use oneDNN's kernels for what is not compiled: faster for convolutions with AVX-512, and "
        "often slower otherwise.",
        may_change=True,
    )


class EnvSettings(Settings):
    """The environment."""

    env: str = setting(
        "CartPole-v1",
        "A Gymnasium id; or module:Id, where the module registers Id or defines it as a class "
        "or function that gives an environment.",
    )
    env_kwargs: dict[str, Any] = setting({}, "Arguments of the environment, as a JSON object.")
    env_wrapper: str = setting("", "module:fn, where fn(env) returns the wrapped environment.")
    max_episode_steps: int = setting(
        0, "Truncate episodes after this many steps; 0 keeps the environment's limit.", minimum=0
    )
    atari_preprocessing: bool = setting(
        True,
        "For Atari ids: 84x84 grey frames, 4 frames a step, no-op starts and no sticky actions. "
        "Off: the game as ALE registers it.",
    )
    life_ends_episode: bool = setting(
        True, "For Atari ids: a lost life ends a training episode. Evaluation plays whole games."
    )
    observation_keys: str = setting(
        "", "Keep only these parts of a Dict observation, such as image,direction.", before=""
    )
    vectorize: str = setting(
        "sync",
        "sync steps the copies of a Gymnasium environment in turn; async gives each a process.",
        choices=("sync", "async"),
        may_change=True,
        before="sync",
    )


class EvaluationSettings(Settings):
    """Evaluating the policy."""

    eval_every: int = setting(
        -1,
        "Steps between evaluations while training; 0 for none. -1 means 10,000, or a multiple if "
        "evaluating would take over a tenth of the run.",
        minimum=-1,
        may_change=True,
    )
    validation_episodes: int = setting(
        10, "Episodes in each evaluation while training.", minimum=1, maximum=10**6
    )
    eval_episodes: int = setting(
        100,
        "Episodes in the final score. None of them is a validation episode.",
        minimum=1,
        maximum=10**6,
        may_change=True,
    )
    eval_max_steps: int = setting(
        0,
        "Cut evaluation episodes after this many steps; 0 uses the environment's limit, or "
        "10,000 if it has none.",
        minimum=0,
        may_change=True,
    )
    eval_epsilon: float = setting(
        0.0, "Probability of a random Discrete action in evaluation.", minimum=0, maximum=1
    )
    summary_pattern: str = setting(
        "",
        "A regular expression: TensorBoard gets histograms of the weights whose names contain it.",
        may_change=True,
    )
    keep_best: bool = setting(
        False, "Export the policy with the best validation score, not the last one."
    )


class AgentSettings(EvaluationSettings):
    """Driving and evaluating the agent."""

    num_envs: int = setting(1, "Environments stepped together.", minimum=1, maximum=65_536)
    driver: str = setting(
        "auto",
        "compiled runs an in-graph environment inside XLA; host runs any Gymnasium environment; "
        "auto compiles when it can.",
        choices=("auto", "compiled", "host"),
    )


class ControlSettings(Settings):
    """Starting, watching and stopping an agent's run."""

    init_from: str = setting(
        "",
        "Start from the weights, targets and normalisation of this run folder or checkpoint.",
        before="",
    )
    stop_at_return: float | None = setting(
        None, "Finish once the mean return of a validation reaches this.", may_change=True
    )
    log_info: str = setting(
        "",
        "Entries of `info` to average over the ends of episodes, such as distance,collisions. "
        "is_success is logged whenever it is there.",
        may_change=True,
        before="",
    )
    callback: str = setting(
        "",
        "module:name of an rltk.runs.Callback subclass, or of a function that returns a callback. "
        "Separate several with commas.",
        may_change=True,
        before="",
    )
    device: str = setting(
        "",
        "The TensorFlow device of networks and updates, such as GPU:0. Empty: the CPU.",
        may_change=True,
        before="",
    )
    compile_updates: str = setting(
        "auto",
        "Whether the host driver, or the learner of Ray actors, compiles its updates with XLA. "
        "auto: on a CPU, if the run is long enough to repay it.",
        choices=("auto", "always", "never"),
        may_change=True,
        before="never",
    )
