"""A job is a config turned into objects. Building one checks every setting, and writes nothing."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Self, cast

from ladle import code_files, migrations, user_code
from ladle.config.candidates import Candidate
from ladle.config.overrides import Config
from ladle.core.data import TaskData
from ladle.core.supervised.data import SupervisedData
from ladle.core.task import Task
from ladle.core.trainer_settings import TrainerSettings
from ladle.data import Reading
from ladle.data.sources import located
from ladle.distributed import world
from ladle.errors import LadleError
from ladle.files import Json, optional_write, write_json
from ladle.inference import Card, Model
from ladle.learners import Learner
from ladle.learners.first_weights import Init
from ladle.loggers import Loggers
from ladle.nets.heads import HeadedNet
from ladle.report.sheet import sheets
from ladle.runs.folder import write_config
from ladle.runs.origin import record_origin, with_origin
from ladle.runs.parent_runs import ParentRuns
from ladle.runs.plans import align, member_configs, shares_in
from ladle.runtime.sheets import save_png, sheet
from ladle.settings import Whole, build, check
from ladle.tasks import find_task, load

ONLY = ""  # The name of a run's one learner, where it has no members.


@dataclass
class Job:
    """The data of a run, and the learners to fit on it."""

    config: Config
    data: TaskData
    parents: ParentRuns
    trust_code: bool
    learners: dict[str, Learner[TaskData]] = field(default_factory=dict)  # They go by the names of a plan's members.
    candidate: Candidate | None = None  # This is what the config has come from, in a new run.
    choice: Json | None = None  # How a selection picked it, for `run.json`.
    range_test: Json | None = None  # How `optim.lr=auto` picked the rate.

    @classmethod
    def build(
        cls, config: Config, source: object = None, recorded: Path | None = None, trust_code: bool = False
    ) -> Self:
        """Build the data and the learners. The data must match that of any `recorded` run, and gets its splits.

        `trust_code` is for the models that the config names. The caller answers for the config itself.
        """
        reopens = recorded is not None
        if recorded := recorded if recorded and (recorded / "run.json").exists() else None:
            migrations.upgrade_folder(recorded)
            config = code_files.kept_in(recorded, config)
        seed, trainer = check("seed", config["seed"], Whole), TrainerSettings.read(config["trainer"])
        Loggers.of(config["logger"], Path())
        settings = dict(config["data"])
        path = check("data.path", settings.pop("path"), str | None)
        if source is None and reopens and is_in_memory(config):
            raise LadleError(
                "This run's data was given in memory. Repeat the call to ladle.train with its run.dir and "
                "run.resume=auto, or give the same arrays as data.path=FILE.npz."
            )
        source = located(path) if source is None and path is not None else source
        parents = ParentRuns.load(config, recorded, trainer.device_type, trust_code)
        settings |= {"encoder": parents.models.get("encoder"), "net": parents.net(config)}
        runs, limits = parents.runs(config), trainer.split_limits
        data = find_task(config["task"]).data(
            source, seed, _parent_runs=runs, _recorded_run=recorded, _limits=limits, **settings
        )
        (job := cls(config, data, parents, trust_code)).build_learners()
        return job

    @classmethod
    def around(cls, data: TaskData, config: Config) -> Self:
        """Build the job of a recorded run on another rank, around the data that rank 0 has sent."""
        folder = Path(config["run"]["dir"])
        config = code_files.kept_in(folder, config)
        parents = ParentRuns.load(config, folder, TrainerSettings.read(config["trainer"]).device_type, True)
        data._recorded_run = folder
        (job := cls(config, data, parents, True)).build_learners()
        return job

    def build_learners(self) -> None:
        """Build the learners anew from the config."""
        members = (
            list(member_configs(self.config | {"net": self.parents.net(self.config)})) if self.config["members"] else []
        )
        self.learners = {name: self.learner_of(config, name, start) for name, config, start in members}
        if self.learners:
            align(list(self.learners.values()))
            if self.shares and not (
                isinstance(self.learner.net, HeadedNet) and self.data.spec.codec.layout == "vector"
            ):
                raise LadleError(
                    "Members with a share are blended, which is for tables, vectors and series with labels."
                )
        else:
            self.learners = {ONLY: self.learner_of(self.config | {"net": self.parents.net(self.config)})}

    def learner_of(self, config: Config, member: str = ONLY, start_epoch: int = 0) -> Learner[TaskData]:
        """Build the learner that a config calls for, with its first weights."""
        # A member's head has features of its own.
        learner = self.task.learner(config, self.data.with_dataset(self.data.dataset) if member else self.data)
        if learner is None:
            from ladle.learners.lightning import LightningLearner

            teacher = self.parents.models.get("teacher")
            learner = LightningLearner(self.task.module_class, config, self.data, teacher, start_epoch)
        if self.parents.copies:
            self.parents.restore_weights(learner, member)
        elif (init := build(Init, "init", config["init"])).path:
            init.apply(learner.net, partial(load, device="cpu", trust_code=self.trust_code))
            learner.on_net_loaded()
        return learner

    @property
    def learner(self) -> Learner[TaskData]:
        """The only learner, or a plan's first."""
        return next(iter(self.learners.values()))

    @property
    def shares(self) -> dict[str, float]:
        return shares_in(self.config)

    @property
    def fits(self) -> int:
        """How often the run fits its learners: once, and again for each fold and for the latest rows of a history."""
        has_folds = (
            isinstance(self.data, SupervisedData) and self.data.settings.folds and self.data.settings.fold is None
        )
        return (
            1 + self.data.holds_out_latest + (int(cast(SupervisedData, self.data).folds.max()) + 1 if has_folds else 0)
        )

    @cached_property
    def task(self) -> Task[TaskData, Model]:
        return find_task(self.config["task"])

    @property
    def folder(self) -> Path:
        return Path(self.config["run"]["dir"])

    @property
    def has_user_code(self) -> bool:
        return any(user_code.targets(self.config)) or any(one.has_user_code for one in self.parents.models.values())

    def folder_of(self, member: str) -> Path:
        return self.folder / "members" / member if member else self.folder

    @cached_property
    def loggers(self) -> Loggers:
        return Loggers.of(self.config["logger"] if world.is_rank_zero() else {}, self.folder)

    def open_loggers(self) -> None:
        monitors = {f"val/{name}": sign for name, sign in self.learner.monitors.items()}
        self.loggers.send(lambda logger: logger.open(with_origin(self.config, self.folder), monitors))

    def close_loggers(self, error: BaseException | None) -> None:
        self.loggers.send(lambda logger: logger.close(error))

    def train(self, member: str) -> None:
        """Do this process's part of a learner's training."""
        self.open_loggers()
        self.learners[member].train(self.folder_of(member), self.loggers.for_member(member) if member else self.loggers)

    def model_of(self, learner: Learner[TaskData]) -> Model:
        """Return a model with a learner's weights, built as `ladle.load` would build it, and not yet calibrated."""
        section, reading = self.config["task"], (self.data.dataset.index.reading or Reading()).for_other_data()
        code = {user_code.TARGET: section[user_code.TARGET]} if section.get(user_code.TARGET) else {}
        net = learner.net.section if hasattr(learner.net, "section") else learner.config["net"]
        card = Card(section["name"], net, learner.spec, {}, reading, code | learner.code)
        return self.task.model(card, learner.net.state_dict(), learner.settings.device_type)

    def write_records(
        self, requested: Config, overrides: Sequence[str] = (), candidates: Sequence[Candidate] = ()
    ) -> None:
        """Write the run's records. `config.yaml` comes first and makes it a run, and `run.json` marks them done."""
        data = self.data.dataset
        write_config(self.folder, self.config)
        if (self.folder / "run.json").exists():
            return
        self.data.keep(self.folder)
        self.parents.keep(self.folder, self.config, self.learners)
        for seen in sheets("inputs", "", data.plain.codec, data.plain.examples(64)):
            with optional_write():
                save_png(self.folder / "media" / "inputs.png", sheet(seen.images))
        about = {
            **record_origin(self.folder, self.config, overrides),
            "fingerprint": data.fingerprint,
            "spec": data.spec.to_json(),
            "finds_ties": True,  # Groups and times are looked for in a table.
            "escapes_formulas": True,  # Its CSV files are safe in a spreadsheet.
            "requested": requested,
            "started": self.config,
            "choice": self.choice,
            "range_test": self.range_test,
            "candidates": [asdict(candidate) for candidate in candidates],  # Each fold chooses between them anew.
        }
        write_json(self.folder / "run.json", about)


def is_in_memory(config: Config) -> bool:
    return all(config["data"][key] is None for key in ("path", "name", "dataset"))
