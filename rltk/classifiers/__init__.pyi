from .settings import AdversarialSettings as AdversarialSettings
from .settings import ENASSettings as ENASSettings
from .settings import FewShotSettings as FewShotSettings
