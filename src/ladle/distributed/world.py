"""The processes that train one run together, whoever started them: Ladle, `torchrun` or `srun`."""

import atexit
import os
from collections.abc import Callable
from datetime import timedelta
from typing import TYPE_CHECKING, TypeVar, cast

import torch
import torch.distributed as dist

from ladle.errors import LadleError, RunFailed, first_line

if TYPE_CHECKING:
    from ladle.core.devices import Devices

T = TypeVar("T")

FIRST_PORT, PORTS = 15_000, 10_000
JOIN_TIMEOUT = timedelta(minutes=10)
# For decisions, and for waiting while rank 0 decodes. It is on the CPU, so it costs the device no
# synchronisation, and it fails as soon as a member dies, so its timeout can be long.
_cpu_group: "dist.ProcessGroup | None" = None


def size() -> int:
    return dist.get_world_size() if _cpu_group else 1


def rank() -> int:
    return dist.get_rank() if _cpu_group else 0


def is_rank_zero() -> bool:
    return rank() == 0


def join(settings: "Devices") -> None:
    """If this process was started as one of several ranks, connect it to the others."""
    global _cpu_group
    if _cpu_group is None and "LOCAL_RANK" not in os.environ:
        os.environ.update(_from_slurm(settings))
    if _cpu_group or "LOCAL_RANK" not in os.environ or int(os.environ.get("WORLD_SIZE", 1)) == 1:
        return
    if settings.devices not in (1, "auto", local_size()):
        raise LadleError(f"trainer.devices={settings.devices}, but {local_size()} ranks were started on this machine.")
    if settings.device_type == "cuda":
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    backend = "nccl" if settings.device_type == "cuda" and dist.is_nccl_available() else "gloo"
    try:
        dist.init_process_group(backend, timeout=JOIN_TIMEOUT)
        _cpu_group = cast(dist.ProcessGroup, dist.new_group(backend="gloo", timeout=timedelta(days=7)))
    except RuntimeError as error:
        if "gloo" not in str(error).lower():
            count = os.environ["WORLD_SIZE"]
            raise RunFailed(f"Not all {count} ranks came. Under SLURM, start them with srun.") from error
        raise RunFailed(
            f"The ranks cannot reach each other through gloo: {first_line(error)}\n"
            "Set GLOO_SOCKET_IFNAME to the network interface that joins their machines, or to lo on one."
        ) from error
    atexit.register(_leave)


def _leave() -> None:
    """A thread of the group that is still at work when the interpreter shuts down aborts the process."""
    global _cpu_group
    if dist.is_initialized():
        dist.destroy_process_group(_cpu_group)
    _cpu_group = None


def local_size() -> int:
    return int(os.environ.get("LOCAL_WORLD_SIZE") or os.environ["WORLD_SIZE"])


def _from_slurm(settings: "Devices") -> dict[str, str]:
    """torchrun's variables for one of several SLURM tasks. A single task is an ordinary process."""
    env = os.environ
    tasks = int(env.get("SLURM_STEP_NUM_TASKS") or env.get("SLURM_NTASKS") or 1)
    if tasks == 1 or "SLURM_PROCID" not in env:
        return {}
    from pytorch_lightning.plugins.environments import SLURMEnvironment

    nodes = int(env.get("SLURM_STEP_NUM_NODES") or env.get("SLURM_NNODES") or 1)
    if settings.processes * nodes != tasks:
        raise LadleError(
            f"SLURM started {tasks} tasks on {nodes} node(s), but trainer.devices={settings.devices}. "
            "Start one task, or on each node as many as trainer.devices."
        )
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


def on_rank_zero(work: Callable[[], T]) -> T:
    """Have rank 0 do something, and give all ranks its result, or its error."""
    if not _cpu_group:
        return work()
    outcome: list[T | LadleError | None] = [None]
    if is_rank_zero():
        try:
            outcome = [work()]
        except LadleError as error:
            outcome = [error]
    dist.broadcast_object_list(outcome, src=0, group=_cpu_group)
    if isinstance(outcome[0], LadleError):
        raise outcome[0]
    return cast(T, outcome[0])


def kept_on_rank_zero(work: Callable[[], T]) -> list[T]:
    """Have rank 0 do something. All ranks get its error, but only rank 0 has the result, as the list's one entry."""
    kept: list[T] = []
    on_rank_zero(lambda: kept.append(work()))
    return kept


def all_gather(value: T) -> list[T]:
    """Return the value of each rank, in their order."""
    gathered = [value] * size()
    if _cpu_group:
        dist.all_gather_object(gathered, value, group=_cpu_group)
    return gathered


def all_reduce_max(*numbers: int) -> list[int]:
    """Wait for all ranks, and return for each number the greatest that any of them has."""
    if not _cpu_group:
        return list(numbers)
    values = torch.tensor(numbers, dtype=torch.int64)
    dist.all_reduce(values, dist.ReduceOp.MAX, group=_cpu_group)
    return values.tolist()
