from .gmm_settings import GMMSettings as GMMSettings
from .vq_settings import VQSettings as VQSettings
