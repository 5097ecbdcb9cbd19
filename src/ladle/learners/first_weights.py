"""The `init` section: start from weights that were trained elsewhere."""

import pickle
import zipfile
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor, nn

from ladle.console import log
from ladle.core.optim.groups import matches, no_match
from ladle.data.sources.arrays import read_arrays
from ladle.errors import LadleError, counted, first_line, listed
from ladle.files import existing
from ladle.inference import Model
from ladle.nets.layers import Normalize

Weights = dict[str, Tensor]
RowNames = dict[str, Sequence[str]]


@dataclass(frozen=True, kw_only=True)
class Init:
    path: str | None = None
    blocks: str | list[str] | None = None

    def apply(self, net: nn.Module, load: Callable[[Path], Model]) -> None:
        """Put the weights into a net. `load` opens a run or a model folder."""
        if self.path is None:
            return
        own, own_rows = net.state_dict(), _row_names(net)
        chosen = [name for name in own if self.blocks is None or matches(name, self.blocks)]
        if not chosen:
            raise no_match("init.blocks", self.blocks, list(own))
        found, found_rows = _read(existing(self.path), load)
        if "arr_0" in found:
            names = _in_order(found, net, chosen)
        else:  # A model's names are already Ladle's.
            names = {name: name for name in found if name in own} if Path(self.path).is_dir() else {}
            names = names or _by_name(found, own)
        loaded, mismatched = dict[str, Tensor](), []
        for source, name in ((source, name) for source, name in names.items() if name in chosen):
            value, rows = found[source], (found_rows.get(source), own_rows.get(name))
            if rows[0] is not None and rows[1] is not None and value.shape[1:] == own[name].shape[1:]:
                loaded |= _matching_rows(name, value, own[name], rows[0], rows[1])
            elif value.shape == own[name].shape:
                if rows[1] is not None:
                    log.info(f"{name}: the file does not name its rows, so they are taken in order.")
                loaded[name] = value
            else:
                mismatched.append(f"{name} ({tuple(value.shape)}, not {tuple(own[name].shape)})")
        if not loaded.keys() & dict(net.named_parameters()):
            why = f"The shapes differ: {listed(mismatched, 2)}" if mismatched else f"It holds {listed(found, 3)}"
            raise LadleError(f"No weight of {self.path} fits this net. {why}. The net has {listed(chosen, 3)}.")
        if broken := [name for name, value in loaded.items() if not value.isfinite().all()]:
            raise LadleError(f"{self.path} holds NaN or infinity, in {listed(broken, 3)}.")
        net.load_state_dict(loaded, strict=False)
        log.info(f"Loaded {counted(len(loaded), 'tensor')} of the net's {len(own):,} from {self.path}.")
        skipped = [source for source in found if names.get(source) not in chosen]
        fresh = [name for name in own if name not in loaded and not name.endswith("num_batches_tracked")]
        for words, which in (
            ("Mismatched", mismatched),
            ("Skipped in the file", skipped),
            ("Left as they were", fresh),
        ):
            if which:
                log.info(f"  {words}: {listed(which, 4)}.")


def _row_names(net: nn.Module) -> RowNames:
    """Return the row names of each weight whose rows stand for classes or characters, as the net declares them."""
    parts = ((f"{path}." if path else "", getattr(part, "row_names", {})) for path, part in net.named_modules())
    return {prefix + name: rows for prefix, declared in parts for name, rows in declared.items()}


def _matching_rows(name: str, value: Tensor, own: Tensor, theirs: Sequence[str], ours: Sequence[str]) -> Weights:
    places = {row: place for place, row in enumerate(theirs)}
    shared = [place for place, row in enumerate(ours) if row in places]
    log.info(f"{name}: {len(shared):,} of {len(ours):,} rows match by name.")
    merged = own.clone()
    merged[shared] = value[[places[ours[place]] for place in shared]]
    return {name: merged} if shared else {}


def _read(path: Path, load: Callable[[Path], Model]) -> tuple[Weights, RowNames]:
    if path.is_dir():
        net = load(path).net
        return net.state_dict(), _row_names(net)
    try:
        if path.suffix == ".npz":
            return {name: torch.tensor(array) for name, array in read_arrays(path).items()}, {}
        is_safe = path.suffix == ".safetensors"
        content: object = (
            safetensors.torch.load(path.read_bytes()) if is_safe else torch.load(path, "cpu", weights_only=True)
        )
    except pickle.UnpicklingError as error:
        raise LadleError(
            f"{path} is damaged, or needs full unpickling, which can run any code and so is refused. "
            "Where you trust it, save only its weights: torch.save(net.state_dict(), FILE)."
        ) from error
    except (
        OSError,
        RuntimeError,
        TypeError,
        EOFError,
        LookupError,
        zipfile.BadZipFile,
        safetensors.SafetensorError,
    ) as error:
        raise LadleError(f"{path} is damaged, or is not a file of weights: {first_line(error)}") from error
    for wrapper in ("state_dict", "model_state_dict", "model"):
        if isinstance(content, Mapping) and isinstance(content.get(wrapper), Mapping):
            content = content[wrapper]
    weights = {str(k): v for k, v in content.items() if isinstance(v, Tensor)} if isinstance(content, Mapping) else {}
    return weights, {}


def _by_name(found: Weights, own: Weights) -> dict[str, str]:
    """Map the file's weight names to the net's, whose prefixes may differ, as `module.` and `encoder.body.` do.

    A net of several parts may take several rounds, each of which matches the largest block that is left.
    """
    names: dict[str, str] = {}
    while more := _largest_block(found, own):
        # After the first round, a layer that only happens to have the same name is no evidence.
        if names and any(found[source].shape != own[name].shape for source, name in more.items() if source != name):
            break
        names |= more
        found = {source: value for source, value in found.items() if source not in more}
        own = {name: value for name, value in own.items() if name not in more.values()}
    return names


def _largest_block(found: Weights, own: Weights) -> dict[str, str]:
    """Match names by the one swap of prefixes that fits the most weights. A weight of equal shape counts twice."""

    def cuts(name: str) -> list[tuple[str, str]]:
        return [(name[:at], name[at:]) for at in (0, *(at + 1 for at, mark in enumerate(name) if mark == "."))]

    by_tail: dict[str, list[tuple[str, str]]] = {}
    for name in own:
        for prefix, tail in cuts(name):
            by_tail.setdefault(tail, []).append((prefix, name))
    votes: Counter[tuple[str, str]] = Counter({("", ""): 0})
    for source, value in found.items():
        for theirs, tail in cuts(source):
            if "." in tail or not theirs:
                for ours, name in by_tail.get(tail, []):
                    votes[theirs, ours] += 1 + (value.shape == own[name].shape)
    theirs, ours = votes.most_common(1)[0][0]
    renamed = {source: ours + source.removeprefix(theirs) for source in found if source.startswith(theirs)}
    return {source: name for source, name in renamed.items() if name in own}


def _in_order(found: Weights, net: nn.Module, chosen: list[str]) -> dict[str, str]:
    """Map `arr_0`, `arr_1`... to the chosen weights in the net's order, with or without batch-norm statistics."""
    weights = dict(net.named_parameters())
    normalizers = tuple(f"{path}." for path, part in net.named_modules() if isinstance(part, Normalize))
    state = [name for name in chosen if not name.startswith(normalizers)]
    orders = [name for name in state if name in weights], [n for n in state if "num_batches" not in n], state
    order = next((order for order in orders if len(order) == len(found)), orders[0])
    return {f"arr_{place}": name for place, name in enumerate(order) if f"arr_{place}" in found}
