"""Starting a private Ray instance, or joining a cluster."""

import contextlib
import importlib
import ipaddress
import logging
import os
import pkgutil
import signal
import socket
import tempfile
from collections.abc import Iterator, Mapping
from types import ModuleType

import psutil

from rltk.errors import UserError, missing_extra

# Despite its name, this is what keeps Ray on loopback, on Linux too. Otherwise it finds an outside
# interface by opening a socket towards a public DNS server.
LOOPBACK_ONLY = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
# With reporting off, the head of a cluster still posts once to say so, unless it has no URL.
NO_REPORTS = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_USAGE_STATS_REPORT_URL": ""}
# Set in a sweep's trial, whose actors share the cores that were set aside for it.
IN_TRIAL = "RLTK_IN_TRIAL"
_CLUSTER_SWITCH = "ray._private.ray_constants.ENABLE_RAY_CLUSTER"
_API_SERVER = "ray._private.node.Node.start_api_server"
_STORE_BYTES = 2**30
_CONNECT_SECONDS = _EXIT_SECONDS = 10


def import_ray() -> ModuleType:
    """Ray, or the error that says how to install it."""
    try:
        return importlib.import_module("ray")
    except ImportError:
        raise missing_extra("Running on Ray", "ray") from None


@contextlib.contextmanager
def connected(address: str, cpus: int) -> Iterator[ModuleType]:
    """Ray, on the cluster at `address`, or else on a private instance with so many `cpus`.

    A connection that already exists is used, and left open.
    """
    ray = import_ray()
    if ray.is_initialized():
        yield ray
        return
    with contextlib.ExitStack() as stack:
        is_local = _is_loopback(address)
        variables = NO_REPORTS | (LOOPBACK_ONLY if is_local else {})
        stack.enter_context(environment(variables))
        if is_local:
            stack.enter_context(replaced(*_private(_CLUSTER_SWITCH), False))
        handler = signal.getsignal(signal.SIGTERM)
        if address:
            stack.callback(ray.shutdown)
            _join(ray, address)
        else:
            _start(ray, cpus, stack)
        # Ray's own handler would exit without saving the run.
        if handler is not None and signal.getsignal(signal.SIGTERM) != handler:
            signal.signal(signal.SIGTERM, handler)
        yield ray


@contextlib.contextmanager
def environment(variables: Mapping[str, str]) -> Iterator[None]:
    """Sets environment variables. Afterwards all are as they were, including any that Ray set."""
    before = dict(os.environ)
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)


@contextlib.contextmanager
def replaced(owner: object, name: str, value: object) -> Iterator[None]:
    """Gives an existing attribute another value for a while."""
    before = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, before)


def _private(path: str) -> tuple[object, str]:
    """The owner and the last part of a private name of Ray's. Without it, Ray must not start."""
    try:
        pkgutil.resolve_name(path)
    except (ImportError, AttributeError):
        raise UserError(
            f"this version of Ray has no {path}, which rltk needs to keep Ray off the network; "
            'in the rltk checkout, run: pip install ".[ray]"'
        ) from None
    owner, _, name = path.rpartition(".")
    return pkgutil.resolve_name(owner), name


def _hidden_gpus() -> dict[str, str]:
    """TensorFlow in each worker would take memory on every GPU that it can see."""
    return {} if "CUDA_VISIBLE_DEVICES" in os.environ else {"CUDA_VISIBLE_DEVICES": ""}


def _start(ray: ModuleType, cpus: int, stack: contextlib.ExitStack) -> None:
    # Sockets live here, and their paths may have about 100 characters.
    parent = "/tmp" if len(tempfile.gettempdir()) > 25 and os.name == "posix" else None
    folder = tempfile.TemporaryDirectory(prefix="rltk", dir=parent, ignore_cleanup_errors=True)
    stack.enter_context(folder)
    stack.callback(_stop, ray, others=_descendants())
    # Without a dashboard this server only serves usage reporting. Even with that off, it asks
    # three clouds' metadata addresses which of them it is on.
    with replaced(*_private(_API_SERVER), lambda *_, **__: None), environment(_hidden_gpus()):
        ray.init(
            "local",
            num_cpus=cpus,
            num_gpus=0,
            # A TPU's description would come from Google's metadata address.
            resources={"TPU": 0},
            object_store_memory=_STORE_BYTES,
            include_dashboard=False,
            logging_level=logging.ERROR,
            log_to_driver=False,
            _temp_dir=folder.name,
            _node_ip_address="127.0.0.1",
        )


def _stop(ray: ModuleType, others: set[psutil.Process]) -> None:
    """Ray's own shutdown returns before its workers and agents have ended."""
    # A process that predates the instance, such as a fork server, may have had children since.
    others |= {child for x in others if x.is_running() for child in x.children(recursive=True)}
    ours = _descendants() - others
    ray.shutdown()
    for process in ours:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
    psutil.wait_procs(ours, _EXIT_SECONDS)


def _descendants() -> set[psutil.Process]:
    return set(psutil.Process().children(recursive=True))


def _join(ray: ModuleType, address: str) -> None:
    try:
        # Ray would go on trying for minutes.
        if address != "auto":
            socket.create_connection(_host_and_port(address), _CONNECT_SECONDS).close()
        workers = {"env_vars": _hidden_gpus()}
        ray.init(address, runtime_env=workers, logging_level=logging.ERROR, log_to_driver=False)
    except (OSError, RuntimeError) as error:
        raise UserError(f"cannot join the Ray cluster at {address}: {error}") from error


def _host_and_port(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    if not (host and port.isdecimal() and int(port) < 2**16):
        raise UserError(f"--ray_address={address}: expected host:port or auto")
    return host.strip("[]"), int(port)


def _is_loopback(address: str) -> bool:
    if address in ("", "auto"):
        return not address
    host = _host_and_port(address)[0]
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
