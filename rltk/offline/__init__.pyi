from .dataset import Dataset as Dataset
from .loading import load_dataset as load_dataset
from .recording import record_policy as record_policy
from .run import train_offline as train_offline
from .settings import DataSettings as DataSettings
