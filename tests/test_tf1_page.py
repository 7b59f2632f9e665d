import operator
import re
import types

import sonnet as snt
import tensorflow.compat.v1 as tf

import rltk
from tests.support import ROOT


def test_every_replacement_exists():
    rows = re.findall(r"^\|.*\|(.*)\|$", (ROOT / "docs/tf1.md").read_text(), re.MULTILINE)
    names = set(re.findall(r"`(\w+(?:\.\w+)+)[`(]", " ".join(rows))) - {"gymnasium.Env"}
    packages = {name: getattr(rltk, name) for name in rltk.__all__}
    known = types.SimpleNamespace(tf=tf, snt=snt, **packages)
    assert len(names) > 25 and all(operator.attrgetter(name)(known) for name in names)
