"""Write a bundle: a folder whose `predict.py` gives a model's answers, with neither torch nor Ladle installed."""

import json
from collections.abc import Sequence
from importlib.metadata import distribution
from pathlib import Path

import jinja2
import numpy as np

from ladle import code_files
from ladle.console import log, nearby, shell
from ladle.errors import LadleError, listed
from ladle.files import clear_partial, staged, write_json, write_text
from ladle.inference.embeddings import encoders_of
from ladle.inference.export.check import cost_of_int8, require_agreement
from ladle.inference.export.graphs import Exported, to_onnx
from ladle.inference.export.int8 import to_int8
from ladle.inference.export.requirements import requirements
from ladle.inference.export.sources import package_for
from ladle.inference.model import Model
from ladle.outputs import BUNDLE_LIST, bundle_contents
from ladle.runtime.bundle import ARRAYS, CARD, open_bundle
from ladle.runtime.predictor import Predictor

ARGUMENTS = {  # A verb's arguments on the command line and in Python. The others take only inputs.
    "verify": ("A B", '"A", "B"'),
    "search": ("GALLERY QUERY...", '"GALLERY", ["QUERY"]'),
    "sample": ("-n 16 -o OUT", "16"),
    "decode": ("CODES.npz -o OUT", "codes"),
    "embed": ("INPUT... -o OUT.npz", '["INPUT"]'),
    "reconstruct": ("INPUT... -o OUT", '["INPUT"]'),
    "translate": ("INPUT... --to NAME -o OUT", '["INPUT"], to="NAME"'),
}


def write_bundle(model: Model, path: Path, int8: bool) -> None:
    """Nothing is written unless the bundle, as it loads from its files, agrees with the model."""
    verbs = [verb for verb in model.needs if verb in model.verbs]
    if own := [verb for verb in verbs if not getattr(type(model), verb).__module__.startswith("ladle.")]:
        raise LadleError(f"A bundle cannot hold your own method {listed(own)}. Export to a FILE.onnx instead.")
    log.info("Exporting the graphs, which can take a minute.")
    clear_partial(path.parent, path.name)
    with staged(path) as draft:
        _write_model(model, verbs, folder := draft / "model")
        checked = require_agreement(model, open_bundle(folder))
        if int8 and _shrink(folder):
            checked = cost_of_int8(model, open_bundle(folder))
        elif int8:
            log.info("--int8 changes nothing: this model's weights have 8 bits already, or are too few to gain.")
        usage = _write_code(model, open_bundle(folder), draft, checked)
        write_text(draft / BUNDLE_LIST, json.dumps(bundle_contents(draft), indent=0))
    size, place = sum(file.stat().st_size for file in path.rglob("*")) / 1e6, Path(nearby(path))
    log.info(f"Wrote {place}, of {size:,.1f} MB. {checked} To use it:")
    log.info(f"  {shell('pip', 'install', '-r', place / 'requirements.txt')}")
    log.info(f"  {shell('python', place / 'predict.py')} {usage}")


def _predictor_of(model: Model) -> str:
    """Return the name, from Ladle's top package, of the class that holds this model's verbs without torch."""
    kind = next(one for one in type(model).__mro__ if issubclass(one, Predictor) and not issubclass(one, Model))
    return f"{kind.__module__.partition('.')[2]}:{kind.__name__}"


def _write_model(model: Model, verbs: Sequence[str], folder: Path, functions: Sequence[str] = ()) -> None:
    """Write the card, and the graphs for some verbs and any further functions."""
    folder.mkdir(parents=True)
    files = dict[str, str]()
    for name, graph in model.graphs_of([*functions, *(one for verb in verbs for one in model.needs[verb])]).items():
        proto, _ = to_onnx(Exported(model, graph))
        (folder / f"{name}.onnx").write_bytes(proto.SerializeToString())
        files |= {output.name: f"{name}.onnx" for output in proto.graph.output}
    about = {
        "net": {"name": model.card.net["name"]},
        "code": {},
        "predictor": _predictor_of(model),
        "verbs": verbs,
        "functions": files,
        "sizes": model.engine.sizes._asdict(),
        "one_by_one": False,
    }
    write_json(folder / CARD, code_files.without_folders(model.card.to_json() | about))
    if model.card.arrays:
        np.savez(folder / ARRAYS, allow_pickle=False, **model.card.arrays)
    if not (encoders := encoders_of(model.codec)):
        model.codec.save(folder)
    else:
        is_undone = encoders[0].invertible and bool({"decode", "reconstruct"} & files.keys())
        _write_model(encoders[0], [], folder / "encoder", ["embed", "decode"] if is_undone else ["embed"])


def _shrink(folder: Path) -> bool:
    """Give the graphs of a model and of its encoders 8-bit weights, and say whether any had some to shrink."""
    import onnx

    has_changed = False
    for card in folder.rglob(CARD):
        about = json.loads(card.read_bytes())
        for file in {card.with_name(name) for name in about["functions"].values()}:
            if smaller := to_int8(onnx.load(file)):
                onnx.save(smaller, file)
                about["one_by_one"] |= any(node.op_type == "DynamicQuantizeLinear" for node in smaller.graph.node)
                has_changed = True
        write_json(card, about)
    return has_changed


def _write_code(model: Model, bundle: Predictor, folder: Path, checked: str) -> str:
    """Write the script, its package, the requirements and the README. Return the main verb's arguments."""
    predictors = [_predictor_of(one).partition(":")[0] for one in (model, *encoders_of(model.codec))]
    modules = "runtime.bundle", "cli.bundle", *predictors, *(f"cli.{verb}" for verb in bundle.verbs)
    package, texts = package_for(f"ladle.{module}" for module in modules)
    files = {f"{package}/{name}": text for name, text in texts.items()} | {"requirements.txt": requirements(bundle)}
    usage = {verb: ARGUMENTS.get(verb, ("INPUT...", '["INPUT"]')) for verb in bundle.verbs}
    templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__), keep_trailing_newline=True)
    about = {"package": package, "model": bundle, "main": bundle.verbs[0], "usage": usage, "checked": checked}
    own, *others = (one.card.readme.partition("\n## ")[2] for one in (model, *encoders_of(model.codec)))
    about["card"] = "\n# The model in its `encoder/`\n\n".join(f"## {text}" for text in (own, *others) if text)
    files[f"{package}/LICENSE"] = distribution("ladle").read_text("licenses/LICENSE") or ""
    for name in ("predict.py", "README.md"):
        files[name] = templates.get_template(f"{name}.jinja").render(about)
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, "utf-8", "surrogateescape")
    return usage[bundle.verbs[0]][0]
