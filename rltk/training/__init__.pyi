import typing

from .callbacks import StopAtReturn as StopAtReturn
from .command import agent_command as agent_command
from .demonstrations import Demonstrations as Demonstrations
from .export import export_run as export_run
from .saved import film_policy as film_policy
from .saved import score_policy as score_policy
from .train import train_agent as train_agent

def __getattr__(name: str) -> typing.Any: ...
