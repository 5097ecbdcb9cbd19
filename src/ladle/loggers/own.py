"""Any Lightning logger, by its `_target_`. It gets the config and the numbers."""

import inspect
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from ladle import user_code
from ladle.errors import LadleError
from ladle.files import Json, write_text
from ladle.lightning_packages import package_of
from ladle.loggers.base import Logger
from ladle.settings import Section

if TYPE_CHECKING:
    from pytorch_lightning.loggers import Logger as LightningLogger


class OwnLogger(Logger):
    """A logger that takes a `run_id`, as MLflow's does, gets the same again on a resume and after several ranks."""

    def __init__(self, section: Section, key: str, run: Path) -> None:
        self.key, self._id_file, self._is_open = key, run / "loggers" / key, False
        offered: Json = {"run_id": self._id_file.read_text()} if self._id_file.is_file() else {}
        target = user_code.resolve(section[user_code.TARGET], key)
        folder = inspect.signature(target).parameters.get("save_dir") if callable(target) else None
        if folder and folder.default is folder.empty:
            offered["save_dir"] = str(run)
        try:
            self.wrapped: LightningLogger = user_code.create(section, key, **offered)
        except LadleError:
            raise
        except Exception as error:  # Each logger refuses in its own way, as for a package that is not installed.
            raise LadleError(f"{key} cannot be started: {' '.join(str(error).split())}") from error
        if package_of(self.wrapped, "loggers.Logger") is None:
            raise LadleError(f"{key} should be a Logger of Lightning, and is {type(self.wrapped).__name__}.")

    def open(self, config: Json, monitors: Mapping[str, int]) -> None:
        if not self._id_file.is_file():
            self.wrapped.log_hyperparams(config)
            write_text(self._id_file, str(self.wrapped.version))
        self._is_open = True

    def scalars(self, step: int, values: Mapping[str, float]) -> None:
        # Where names become paths, as in MLflow's files, `lr` cannot stand beside `lr/hidden`.
        self.wrapped.log_metrics({"lr/base" if name == "lr" else name: value for name, value in values.items()}, step)
        self.wrapped.save()

    def close(self, error: BaseException | None) -> None:
        if self._is_open:
            self.wrapped.finalize("failed" if error else "success")
