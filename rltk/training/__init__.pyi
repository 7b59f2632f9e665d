import typing

from .abstraction import collect_transitions as collect_transitions
from .abstraction import train_abstraction as train_abstraction
from .agent_job import train_agent as train_agent
from .command import agent_command as agent_command
from .demonstrations import Demonstrations as Demonstrations
from .painting import PaintingEnv as PaintingEnv
from .painting import paint_file as paint_file
from .painting import paint_picture as paint_picture
from .painting import train_painter as train_painter
from .saved import film_policy as film_policy
from .saved import score_policy as score_policy

def __getattr__(name: str) -> typing.Any: ...
