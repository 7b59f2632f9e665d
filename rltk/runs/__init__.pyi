from .job import Job as Job
from .job import Totals as Totals
from .loop import run_job as run_job
from .step_job import StepJob as StepJob
from .supervised import SupervisedJob as SupervisedJob
from .sweep import run_sweep as run_sweep
