"""Find out whether torchrun or srun has started this process as one of several ranks, and meet the others."""

import functools
import ipaddress
import os
import socket

import torch.distributed as dist

from ladle.distributed.team import JOIN_TIMEOUT, Team
from ladle.errors import LadleError, RunFailed

FIRST_PORT, PORTS = 15_000, 10_000


def by_torchrun() -> bool:
    return "LOCAL_RANK" in os.environ and int(os.environ.get("WORLD_SIZE", 1)) > 1


def slurm_tasks() -> tuple[int, int]:
    """Return the numbers of tasks and of nodes, or ones if this process is not a task that srun has started."""
    env = os.environ
    if "SLURM_PROCID" not in env or "LOCAL_RANK" in env:
        return 1, 1
    tasks, nodes = (env.get(f"SLURM_STEP_NUM_{name}") or env.get(f"SLURM_N{name}") or 1 for name in ("TASKS", "NODES"))
    return int(tasks), int(nodes)


def check_tasks(each: int) -> None:
    """Raise if srun has started several tasks, and not so many on each node."""
    tasks, nodes = slurm_tasks()
    if tasks not in (1, each * nodes):
        raise LadleError(
            f"SLURM started {tasks} tasks on {nodes} node(s), but trainer.devices={each}. "
            "Start one task, or on each node as many as trainer.devices."
        )


def joined() -> Team | None:
    """Return the ranks that this process was started with, if any."""
    if slurm_tasks()[0] > 1:
        os.environ.update(_from_slurm())
    return _meet() if by_torchrun() else None


@functools.cache
def _meet() -> Team:
    try:
        store, rank, size = next(dist.rendezvous("env://", timeout=JOIN_TIMEOUT))
    except RuntimeError as error:
        raise RunFailed(f"Not all {os.environ['WORLD_SIZE']} ranks came. Under SLURM, start them with srun.") from error
    store = dist.PrefixStore(f"ladle/{os.environ.get('TORCHELASTIC_RESTART_COUNT', 0)}", store)
    if interface := _interface(store, rank, size):
        os.environ.setdefault("GLOO_SOCKET_IFNAME", interface)
    return Team(os.environ, store)


def _interface(store: dist.Store, rank: int, size: int) -> str | None:
    """Return the network interface that leads to the other machines.

    Left alone, gloo takes the address of the host's name, which is often a loopback address.
    """
    import psutil

    store.set(f"address/{rank}", own := _address_towards(os.environ["MASTER_ADDR"]))
    if own and ipaddress.ip_address(own).is_loopback:  # This is the first machine. The last rank may be on another.
        own = _address_towards(store.get(f"address/{size - 1}").decode())
    return next((name for name, found in psutil.net_if_addrs().items() if own in (one.address for one in found)), None)


def _address_towards(host: str) -> str:
    with socket.socket(type=socket.SOCK_DGRAM) as probe:  # Connecting it sends nothing.
        try:
            probe.connect((host, FIRST_PORT))
        except OSError:  # As on a network with only IPv6.
            return ""
        return probe.getsockname()[0]


def _from_slurm() -> dict[str, str]:
    """Return torchrun's variables for one of several tasks."""
    from pytorch_lightning.plugins.environments import SLURMEnvironment

    env, (tasks, nodes) = os.environ, slurm_tasks()
    # A job may run several steps at once, each on some of its nodes.
    own_nodes = env.get("SLURM_STEP_NODELIST") or env.get("SLURM_NODELIST", "127.0.0.1")
    port = FIRST_PORT + (101 * int(env.get("SLURM_JOB_ID", 0)) + int(env.get("SLURM_STEP_ID", 0))) % PORTS
    return {
        "RANK": env["SLURM_PROCID"],
        "LOCAL_RANK": env.get("SLURM_LOCALID", env["SLURM_PROCID"]),
        "GROUP_RANK": env.get("SLURM_NODEID", "0"),
        "WORLD_SIZE": str(tasks),
        "LOCAL_WORLD_SIZE": str(tasks // nodes),
        "MASTER_ADDR": env.get("MASTER_ADDR", SLURMEnvironment.resolve_root_node_address(own_nodes)),
        "MASTER_PORT": env.get("MASTER_PORT", str(port)),
    }
