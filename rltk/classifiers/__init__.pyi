from .run import train_adversarial as train_adversarial
from .run import train_enas as train_enas
from .run import train_few_shot as train_few_shot
from .settings import AdversarialSettings as AdversarialSettings
from .settings import ENASSettings as ENASSettings
from .settings import FewShotSettings as FewShotSettings
