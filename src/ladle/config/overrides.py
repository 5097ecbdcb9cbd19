"""Parse and apply Hydra's `key=value` overrides, taking paths as they are typed."""

import copy
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, cast

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Glob, IntervalSweep, Quote, QuotedString
from hydra.errors import HydraException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from ladle import user_code
from ladle.config.recipes import groups, options_with
from ladle.errors import LadleError, first_line, listed, unknown

Config = dict[str, Any]

# Hydra's grammar rejects accents, brackets and `=`, and reads `2024_01` as a number, so it never sees these.
TEXT_KEYS = (
    *(
        "candidate",
        "recipe",
        "run.dir",
        "init.path",
        "teacher.path",
        "data.path",
        "data.root",
        "data.splits",
        "data.encoder",
    ),
    *("data.input", "data.label", "data.target", "data.pairs", "data.group", "data.folds", "data.detector"),
    *("data.encoding", "data.sheet", "net.name", "net.path", "net.image.name", "net.text.name", "net.sound.name"),
)
UNSWEPT_KEYS = ("run.dir", "data.group", "data.folds", "data.input")  # Their commas belong to the text.
OPEN_SECTIONS = (
    "members.",
    "losses.",
    "metrics.",
    "ramps.",
    "optim.groups.",
    "data.columns.",
)  # The user names what is in these.
# The further arguments of Lightning's Trainer, listed so that a mistyped key is answered without importing it.
LIGHTNING_KEYS = """
    accumulate_grad_batches barebones benchmark callbacks check_val_every_n_epoch default_root_dir detect_anomaly
    deterministic enable_autolog_hparams enable_checkpointing enable_model_summary enable_progress_bar fast_dev_run
    gradient_clip_algorithm gradient_clip_val inference_mode limit_predict_batches limit_test_batches
    limit_train_batches limit_val_batches log_every_n_steps logger max_time min_epochs model_registry num_nodes
    num_sanity_val_steps overfit_batches plugins profiler reload_dataloaders_every_n_epochs strategy sync_batchnorm
    use_distributed_sampler val_check_interval
""".split()  # noqa: SIM905
ESSENTIAL_CALLBACKS = ("checkpoint", "scalars")
LENGTH_KEYS = ("trainer.max_epochs", "trainer.max_steps")


class LacksKey(LadleError):
    """The chosen option of a group lacks a key that another option has."""

    def __init__(self, message: str, key: str = "") -> None:
        super().__init__(message)
        self.key = key


@dataclass(frozen=True)
class Override:
    key: str
    value: Any
    sign: str = ""  # Hydra's `+` or `++` to add a key, or `~` to remove one.

    @property
    def is_for_hydra(self) -> bool:
        return re.split(r"[./]", self.key)[0] == "hydra"

    def __str__(self) -> str:
        """Return the override as it would be typed."""
        if self.sign == "~":
            return f"~{self.key}"
        needs_no_quotes = isinstance(self.value, str) and (
            self.key in TEXT_KEYS or re.fullmatch(r"[\w ./-]+", self.value, re.ASCII)
        )
        return f"{self.sign}{self.key}={self.value if needs_no_quotes else _in_grammar(self.value)}"


def _in_grammar(value: object) -> str:
    """Write a value so that Hydra reads it back."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_in_grammar(one)}" for key, one in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_in_grammar, value)) + "]"
    if isinstance(value, str):
        return QuotedString(value, Quote.single).with_quotes()
    return "null" if value is None else str(value)


def parse(given: str | Iterable[str] | Mapping[str, object]) -> list[Override]:
    """Return the overrides of one job, from words or from a mapping of dotted keys."""
    if isinstance(given, Mapping):
        values = {key: os.fspath(value) if isinstance(value, os.PathLike) else value for key, value in given.items()}
        plain = user_code.named({key: v.tolist() if hasattr(v, "tolist") else v for key, v in values.items()})
        return [Override(key.lstrip("+~"), v, key.removesuffix(key.lstrip("+~"))) for key, v in plain.items()]
    overrides = []
    for word in [given] if isinstance(given, str) else given:
        first, *others = values_of(word, sweep=False)
        if others:
            raise LadleError(f"'{word}' has several values. Add -m to train once with each.")
        overrides.append(first)
    return overrides


def values_of(word: str, sweep: bool) -> list[Override]:
    """Return the values that a word gives to its key, or the ends of an interval."""
    left, equals, text = word.partition("=")
    key = left.lstrip("+~")
    sign = left.removesuffix(key)
    if not equals and sign != "~":
        raise LadleError(f"'{word}' is not key=value. For example: ladle train recipe=classifier data.path=FOLDER")
    if key.startswith("data.columns.") and equals and "," not in text:  # Hydra's grammar takes no space in a key.
        return [Override(key, text, sign)]
    is_count = key == "data.folds" and re.fullmatch(r"[-\d,.]+|range\(.*", text)
    if key in TEXT_KEYS and equals and not is_count:
        is_one = key in UNSWEPT_KEYS or (_unquoted(text) != text and text.count(text[0]) == 2)
        several = sweep and not is_one and not os.path.exists(os.path.expanduser(text))  # noqa: PTH110, PTH111
        return [Override(key, _unquoted(part), sign) for part in (text.split(",") if several else [text])]
    return by_grammar(word)


def by_grammar(word: str) -> list[Override]:
    """Return the values that a word gives to its key, by Hydra's grammar alone."""
    try:
        (parsed,) = OverridesParser.create().parse_overrides([word])
    except HydraException as error:
        key = word.partition("=")[0]
        raise LadleError(f"Cannot read '{word}'. Put odd characters in inner quotes: \"{key}='...'\".") from error
    key, value = parsed.key_or_group, parsed.value()
    if isinstance(value, Glob):
        values: list[object] = list(value.filter(groups().get(key, []))) or [None]
    elif isinstance(value, IntervalSweep):
        values = [value.start, value.end]
    else:
        values = list(parsed.sweep_iterator()) if parsed.is_sweep_override() else [value]
    sign = parsed.get_key_element().partition(key)[0]
    return [Override(key, one.text if isinstance(one, QuotedString) else one, sign) for one in values]


def for_sweeper(word: str, values: list[Override]) -> str:
    """Rewrite an override of several values in Hydra's grammar, which needs quotes around paths."""
    if values[0].key not in TEXT_KEYS or not any(isinstance(one.value, str) for one in values):
        return word
    quoted = ("null" if one.value is None else QuotedString(one.value, Quote.single).with_quotes() for one in values)
    return f"{word.partition('=')[0]}={','.join(quoted)}"


def _unquoted(text: str) -> str | None:
    if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
        return text[1:-1]
    return None if text == "null" else text


def flat(config: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in config.items():
        if isinstance(value, Mapping):
            yield from flat(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def apply(config: Config, overrides: list[Override], resolve: bool = True) -> Config:
    """Return a copy of the config with values overridden and interpolations resolved.

    An interpolation can make a `_target_`, so a saved config is never resolved after its trust has been checked.
    """
    config = copy.deepcopy(config)
    lengths = [override.key for override in overrides if override.key in LENGTH_KEYS and override.value is not None]
    if lengths:  # The user's length replaces the recipe's.
        unset = {"max_epochs": None, "max_steps": None, "min_steps": 0}
        config["trainer"].update({key: value for key, value in unset.items() if key in config["trainer"]})
    for override in sorted(overrides, key=lambda override: not names_code(override)):
        _set(config, override)
    if not resolve or not re.search(r"\$\{|\?\?\?", repr(config)):
        return config
    texts = [Override(key, value) for key, value in flat(config) if key in TEXT_KEYS and "${" in str(value)]
    for text in texts:
        _set(config, Override(text.key, None))
    try:
        resolved = cast(Config, OmegaConf.to_container(OmegaConf.create(config), resolve=True, throw_on_missing=True))
    except OmegaConfBaseException as error:
        raise LadleError(f"{error.full_key}: {first_line(error)}") from error
    for text in texts:
        _set(resolved, text)
    return resolved


def picks_another(section: Config, usual: Config) -> bool:
    """Say whether a section names another option of its group, so that the usual values do not apply to it."""
    return user_code.TARGET in section or section.get("name") not in (None, usual.get("name"))


def names_code(override: Override) -> bool:
    return override.key.endswith(user_code.TARGET) or (
        isinstance(override.value, dict) and user_code.TARGET in override.value
    )


def _set(config: Config, override: Override) -> None:
    *path, last = override.key.split(".")
    node: Any = config
    may_add = "+" in override.sign or names_code(override) or override.key.startswith(OPEN_SECTIONS)
    may_add = may_add or (path == ["trainer"] and last in LIGHTNING_KEYS)
    may_add = may_add or (path == ["task"] and "module" in config["task"])  # Its constructor has the keys.
    for name in path:
        if may_add and isinstance(node, dict) and node.get(name) is None and (node is not config or override.sign):
            node[name] = {}
        node = node.get(name) if isinstance(node, dict) else None
        may_add = may_add or (isinstance(node, dict) and user_code.TARGET in node)
    if not isinstance(node, dict) or (last not in node and not may_add):
        known = [key for key, _ in flat(config)]
        same_name = [key for key in known if key.rpartition(".")[2] == last]
        if len(path) == 1 and path[0] in config and (takers := options_with(path[0], last)):
            raise LacksKey(f"This {path[0]} has no key {override.key}. These have it: {listed(takers)}.", override.key)
        if len(same_name) == 1:
            raise LadleError(f"Unknown key '{override.key}'. Did you mean '{same_name[0]}'?")
        raise unknown(
            "key",
            override.key,
            [*known, *groups().keys() & config.keys(), *(f"trainer.{key}" for key in LIGHTNING_KEYS)],
        )
    if override.sign == "~":
        _remove(node, last, override.key)
    elif not isinstance(node.get(last), dict):
        node[last] = override.value
    elif isinstance(override.value, dict):
        for key, value in override.value.items():
            _set(config, Override(f"{override.key}.{key}", value, "+" if may_add else override.sign))
    else:
        example = next(flat(node[last] or {"NAME": None}, f"{override.key}."))[0]
        raise LadleError(f"'{override.key}' is a whole section. Set one of its keys, such as {example}.")


def _remove(node: Config, name: str, key: str) -> None:
    """Apply `~key`: delete a key that the user added, set a built-in key to null, or turn a built-in callback off."""
    parent, is_section = key.rpartition(".")[0], isinstance(node.get(name), dict)
    is_added = (is_section and user_code.TARGET in node[name]) or f"{parent}." in (*OPEN_SECTIONS, "logger.")
    is_argument = user_code.TARGET in node or (parent == "trainer" and name in LIGHTNING_KEYS)
    if parent and (is_added or is_argument):
        node.pop(name, None)
    elif not is_section:
        node[name] = None
    elif key == "logger" or f"{key}." in OPEN_SECTIONS:
        node[name] = {}
    elif parent == "callbacks" and name not in ESSENTIAL_CALLBACKS:
        node[name]["patience" if "patience" in node[name] else "every"] = None
    else:
        raise LadleError(f"A run cannot do without '{key}'. Choose another option, or change its keys.")
