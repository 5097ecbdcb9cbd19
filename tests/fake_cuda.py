"""A CUDA device on a machine without one: tensors that say `cuda:N`, and compute on the CPU with real values.

CUDA's own autocast lists, the gradient scaler, Lightning's CUDA accelerator and Ladle's `is_cuda` branches all run.
Mixing devices raises as on a GPU, and operations and host synchronisations are counted. cuDNN, NCCL, kernels and speed
are not covered. `install` changes the whole process for good, so call it in a process of its own.
"""

import collections
import threading
import traceback
import weakref
from types import SimpleNamespace

import torch
import torch._dynamo  # It must not see a GPU when it is first imported.
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

INDEXING = {"index", "index_put", "index_put_", "_index_put_impl_"}
SYNCING = {"_local_scalar_dense", "nonzero", "_unique2", "masked_select", "equal", "bincount"}
ACROSS_DEVICES = {"copy_", "_foreach_copy_", "_has_compatible_shallow_copy_type"}

operations, syncs = collections.Counter(), collections.Counter()
alive = weakref.WeakValueDictionary()  # The tensors on the device, by their ids.
uploads = []  # The shape and the type of each tensor that has been sent to it.
used = set()  # The devices that have had a tensor.
_thread = threading.local()


def current_device():
    return getattr(_thread, "device", 0)  # As in CUDA, each thread starts on GPU 0.


def set_device(device):
    _thread.device = device if isinstance(device, int) else device.index


def indexed(device):
    return torch.device("cuda", current_device()) if device == torch.device("cuda") else device


def count_sync(kind):
    frames = (frame for frame in reversed(traceback.extract_stack()) if "/ladle/" in frame.filename)
    at = next(frames, None)
    syncs[f"{kind} at {at.filename.rpartition('/ladle/')[2]}:{at.lineno}" if at else kind] += 1


class OnGpu(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, values, device):
        self = torch.Tensor._make_wrapper_subclass(
            cls, values.shape, values.stride(), values.storage_offset(), dtype=values.dtype, device=device
        )
        self.on_cpu = values
        used.add(device)
        self.token = alive[id(self)] = Token(values.nbytes)  # Swapping tensors refuses weak references to them.
        return self

    def __init__(self, *_):
        pass

    def __repr__(self):
        return f"OnGpu({self.on_cpu}, {self.device})"

    def __reduce_ex__(self, protocol):
        return self.on_cpu.clone().__reduce_ex__(protocol)

    def __format__(self, spec):
        return format(self.cpu(), spec)

    def tolist(self):
        return self.cpu().tolist()

    def numpy(self, *, force=False):
        if not force:
            raise TypeError(f"can't convert {self.device} device type tensor to numpy. Use Tensor.cpu() first.")
        return self.detach().cpu().numpy()

    @classmethod
    def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
        return run(func, args, kwargs or {})


class Token:
    def __init__(self, size):
        self.size = size


class Mode(TorchDispatchMode):
    """Catches what makes a tensor on the device from none."""

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        return run(func, args, kwargs or {})


def check_devices(func, name, args, tensors):
    if name in INDEXING and args[0].is_cuda:
        if any(index is not None and (index.is_cpu or index.dtype == torch.bool) for index in args[1]):
            count_sync(name)
        tensors = [one for one in tensors if one.is_cuda or not any(one is index for index in args[1])]
    takes_scalars = torch.Tag.pointwise in func.tags or name.startswith(
        ("_foreach", "fill", "masked_fill", "index_put")
    )
    written = args[0] if name.endswith("_") else None
    scalars = {id(one) for one in tensors if takes_scalars and one.is_cpu and one.ndim == 0 and one is not written}
    if len(devices := {str(one.device) for one in tensors if id(one) not in scalars}) > 1:
        raise RuntimeError(f"Expected all tensors to be on the same device, but {func} got {sorted(devices)}")
    for group in zip(*args[:4], strict=True) if name == "_fused_adamw_" else ():
        layouts = {tuple(step for step, size in zip(one.stride(), one.shape, strict=True) if size > 1) for one in group}
        if len(layouts) > 1:
            raise RuntimeError("params, grads, exp_avgs, and exp_avg_sqs must have same dtype, device, and layout")


def count(func, name, args, kwargs, target):
    if name in SYNCING:
        count_sync(name)
    elif name in ("_to_copy", "copy_"):
        source, end = (args[0], target) if name == "_to_copy" else (args[1], args[0].device)
        if source.device.type != end.type and not kwargs.get("non_blocking"):
            count_sync(f"{source.device.type}->{end.type}")
        if source.is_cpu and end.type == "cuda":
            uploads.append((tuple(source.shape), source.dtype))
    if not func.is_view and "empty" not in name:
        operations[str(func)] += 1


def run(func, args, kwargs):
    name = func.overloadpacket.__name__
    tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
    source = next((one.device for one in tensors if isinstance(one, OnGpu)), None)
    asked = kwargs.get("device") and indexed(kwargs["device"])
    if source is None and not (asked and asked.type == "cuda"):
        return func(*args, **kwargs)
    if func.has_kernel_for_dispatch_key(torch._C.DispatchKey.CompositeImplicitAutograd):  # Under inference_mode.
        with Mode():
            if (result := func.decompose(*args, **kwargs)) is not NotImplemented:
                return result
    if name not in ACROSS_DEVICES:
        check_devices(func, name, args, tensors)
    count(func, name, args, kwargs, target := asked or source)

    if asked:
        kwargs = {**kwargs, "device": torch.device("cpu")}
    cpu_args, cpu_kwargs = tree_map_only(OnGpu, lambda one: one.on_cpu, (args, kwargs))
    result = func(*cpu_args, **cpu_kwargs)
    if torch.Tag.inplace_view in func.tags and isinstance(args[0], OnGpu):  # The wrapper's own shape has to follow.
        with torch.utils._mode_utils.no_dispatch(), torch._C._PreserveDispatchKeyGuard():
            torch._C._set_meta_in_tls_dispatch_include(True)
            func(*args, **kwargs)
    if target.type != "cuda":
        return result
    given = {id(getattr(one, "on_cpu", one)): one for one in tensors} if func._schema.is_mutable else {}
    return tree_map_only(torch.Tensor, lambda one: given[id(one)] if id(one) in given else OnGpu(one, target), result)


def backward(outputs, gradients, keep, create_graph, inputs, allow_unreachable=True, accumulate_grad=False):
    """Autograd's own engine asks the driver for streams, so this walks the graph in its place."""

    def edge(tensor):
        return tuple(torch.autograd.graph.get_gradient_edge(tensor))[:2]

    def add(place, gradient):
        if gradient is not None:
            about = place[0]._input_metadata[place[1]]
            gradient = gradient.sum_to_size(about.shape).to(about.dtype)
            sums[place] = sums[place] + gradient if place in sums else gradient

    roots, waiting, sums = [edge(output) for output in outputs], collections.Counter(), {}
    stack = list(seen := {node for node, _ in roots})
    while stack:
        for node in filter(None, (node for node, _ in stack.pop().next_functions)):
            waiting[node] += 1
            if node not in seen:
                stack.append(node)
            seen.add(node)

    with torch.set_grad_enabled(create_graph):
        for place, gradient in zip(roots, gradients, strict=True):
            add(place, gradient)
        ready = [node for node in {node for node, _ in roots} if not waiting[node]]
        while ready:
            node = ready.pop()
            given = [sums.get((node, number)) for number in range(len(node._input_metadata))]
            is_skipped = all(one is None for one in given) or not (node.next_functions or accumulate_grad)
            made = () if is_skipped else getattr(node, "apply", node)(*given)
            made = made if isinstance(made, tuple) else (made,)
            for number, place in enumerate(node.next_functions):
                if place[0] is not None:
                    add(place, made[number] if number < len(made) else None)
                    waiting[place[0]] -= 1
                    if not waiting[place[0]]:
                        ready.append(place[0])
    return () if accumulate_grad else tuple(sums.get(edge(one)) for one in inputs)


def mode_of_thread():
    torch._C._set_only_lift_cpu_tensors(True)
    torch._C._ensureCUDADeviceGuardSet()
    return Mode()


def nothing(*_, **__):
    pass


def install(gpus=1, free=80 * 2**30):
    event = SimpleNamespace(synchronize=lambda: count_sync("event"))
    stand_ins = {
        "is_available": lambda: True,
        "device_count": lambda: gpus,
        "current_device": current_device,
        "set_device": set_device,
        "current_stream": lambda *_: SimpleNamespace(record_event=lambda: event),
        "is_bf16_supported": lambda including_emulation=True: True,
        "get_device_capability": lambda *_: (9, 0),
        "get_device_name": lambda *_: "fake",
        "mem_get_info": lambda *_: (free, free),
        "get_rng_state_all": list,
        "is_current_stream_capturing": lambda: False,
    }
    stand_ins |= dict.fromkeys(
        ["_lazy_init", "manual_seed", "empty_cache", "synchronize", "set_rng_state_all"], nothing
    )
    for name, function in stand_ins.items():
        setattr(torch.cuda, name, function)
    torch.autograd._engine_run_backward = backward
    torch._C._cuda_clearCublasWorkspaces = nothing
    torch.accelerator.is_available = lambda: False
    torch.cuda.amp.common.amp_definitely_not_available = lambda: False
    torch.backends.cudnn.enabled = False
    torch.__future__.set_swap_module_params_on_conversion(True)  # Weights keep their identity, as on a GPU.
    plain_to, plain_run = torch.Tensor.to, threading.Thread.run

    def to(tensor, *args, **kwargs):
        is_bare = bool(args) and isinstance(args[0], str | torch.device) and str(args[0]) == "cuda"
        return plain_to(tensor, *((indexed(torch.device("cuda")), *args[1:]) if is_bare else args), **kwargs)

    def run_thread(thread):
        # A mode that is left open is freed after the thread has been joined, which aborts a Python that is exiting.
        with mode_of_thread():
            plain_run(thread)

    torch.Tensor.to, threading.Thread.run = to, run_thread
    torch.Tensor.pin_memory = lambda tensor: tensor.clone()
    mode_of_thread().__enter__()
