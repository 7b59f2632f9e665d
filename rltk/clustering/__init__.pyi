from .gmm_settings import GMMSettings as GMMSettings
from .run import train_gmm as train_gmm
from .run import train_vq as train_vq
from .vq_settings import VQSettings as VQSettings
