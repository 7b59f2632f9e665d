"""What rltk needs of Ray's private names. Nothing here starts Ray."""

import inspect
import os

import pytest
import ray
from ray._private import node, ray_constants, services

from rltk.errors import UserError
from rltk.runs import ray_instance as instance


def test_ray_still_has_the_private_names_that_keep_it_on_loopback():
    instance._private(instance._CLUSTER_SWITCH)
    instance._private(instance._API_SERVER)
    assert ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR in instance.LOOPBACK_ONLY
    for reader, name in [
        (services, "ray_constants.ENABLE_RAY_CLUSTER"),
        (node.Node, "self.start_api_server("),
        (ray.init, '"_temp_dir"'),
        (ray.init, '"_node_ip_address"'),
    ]:
        is_used = name in inspect.getsource(reader)
        assert is_used, f"Ray's {reader.__name__} no longer uses {name}"


@pytest.mark.parametrize(
    ("owner", "name"), [(ray_constants, "ENABLE_RAY_CLUSTER"), (node.Node, "start_api_server")]
)
def test_ray_does_not_start_without_one_of_them(monkeypatch, owner, name):
    monkeypatch.setattr(ray, "init", lambda *_, **__: pytest.fail("Ray was started"))
    monkeypatch.delattr(owner, name)
    before = dict(os.environ)
    with pytest.raises(UserError, match=f"Ray has no .*{name}"), instance.connected("", 1):
        pass
    assert os.environ == before
