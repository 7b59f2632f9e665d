import typing

from .agent_job import train_agent as train_agent
from .command import agent_command as agent_command
from .demonstrations import Demonstrations as Demonstrations
from .saved import film_policy as film_policy
from .saved import score_policy as score_policy

def __getattr__(name: str) -> typing.Any: ...
