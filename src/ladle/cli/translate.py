"""Turn images into the likes of another set, each at its own size."""

import argparse

from ladle.cli.common import add_inputs, add_model, add_output, model_for
from ladle.cli.outputs import ItemFolder
from ladle.cli.rows import Failures
from ladle.console import log
from ladle.errors import LadleError, counted
from ladle.files import writing
from ladle.media import has_media_suffix
from ladle.outputs import items_output


def configure(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    add_inputs(parser)
    parser.add_argument("--to", metavar="NAME", required=True, help="one of the two sets, named as its folder was")
    add_output(parser, "OUT", "a folder, or a .png file for a single image", required=True)


def run(args: argparse.Namespace) -> int:
    model, failures, count = model_for("translate", args), Failures(), 0
    index = model.collect(args.inputs)
    is_file = has_media_suffix(args.output.name) or args.output.suffix in (".npy", ".npz")
    if is_file and (len(index) > 1 or args.output.suffix.lower() != ".png"):
        raise LadleError(f"Cannot write {args.output}. The output is a folder, or a .png file for a single image.")
    with items_output(args.output, args.protected) as path:
        folder = ItemFolder(path, model.codec)
        for name, image, error in model.translations(index, args.to):
            failures.note([name], [error])
            if error:
                continue
            if is_file:
                with writing(path) as file:
                    model.codec.write(image, file)
            else:
                folder.add(name, image)
            count += 1
    log.info(f"Wrote {counted(count, 'image')} to {args.output}")
    return failures.exit_code()
