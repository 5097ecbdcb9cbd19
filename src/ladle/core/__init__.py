"""What the tasks share: the base modules, optimizers, schedules and seeding."""

from ladle.core.datamodule import TaskDataModule
from ladle.core.datamodule.settings import DataSettings
from ladle.core.interval import Interval
from ladle.core.loggers import Loggers
from ladle.core.module import Checkpoint, TaskModule
from ladle.core.optimizing import Losses
from ladle.core.supervised.data import SupervisedDataModule, SupervisedDataSettings
from ladle.core.supervised.module import SupervisedModule
from ladle.core.task import Task
