"""Drivers, the run loop and the run folder. This package owns every `Session`."""

from rltk.training.abstraction import collect_transitions, train_abstraction
from rltk.training.adversarial_job import AdversarialJob
from rltk.training.agent_job import train_agent
from rltk.training.char_rnn_job import CharRNNJob
from rltk.training.demonstrations import Demonstrations
from rltk.training.enas_job import ENASJob
from rltk.training.environments import EnvSource
from rltk.training.few_shot_job import FewShotJob
from rltk.training.gmm_job import GMMJob
from rltk.training.graph_env import GymnasiumAdapter
from rltk.training.job import Job, Totals
from rltk.training.loop import run_job
from rltk.training.painting import PaintingEnv, paint_file, paint_picture, train_painter
from rltk.training.saved import film_policy, score_policy
from rltk.training.seqgan_job import SeqGANJob
from rltk.training.supervised import StepJob, SupervisedJob
from rltk.training.swarm_job import SwarmJob
from rltk.training.vq_job import VQJob

__all__ = [
    "AdversarialJob",
    "CharRNNJob",
    "Demonstrations",
    "ENASJob",
    "EnvSource",
    "FewShotJob",
    "GMMJob",
    "GymnasiumAdapter",
    "Job",
    "PaintingEnv",
    "SeqGANJob",
    "StepJob",
    "SupervisedJob",
    "SwarmJob",
    "Totals",
    "VQJob",
    "collect_transitions",
    "film_policy",
    "paint_file",
    "paint_picture",
    "run_job",
    "score_policy",
    "train_abstraction",
    "train_agent",
    "train_painter",
]
