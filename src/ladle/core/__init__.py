"""What the tasks share: the base modules, optimizers, schedules and seeding."""

from ladle.core.datamodule import DataSettings, TaskDataModule
from ladle.core.interval import Interval
from ladle.core.loggers import Loggers
from ladle.core.module import Checkpoint, Losses, TaskModule
from ladle.core.supervised.module import SupervisedModule
from ladle.core.supervised.data import SupervisedDataModule, SupervisedDataSettings
from ladle.core.task import Task
