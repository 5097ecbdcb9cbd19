"""Set an autoencoder's threshold, and compare it with PCA of the same code size."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ladle.console import log
from ladle.data.pca import Pca
from ladle.inference.judge import doubts
from ladle.report.sheet import save_sheet
from ladle.report.summary import Summary
from ladle.tasks.autoencoder.model import AutoencoderModel
from ladle.tasks.autoencoder.module import AutoencoderModule
from ladle.tasks.autoencoder.scores import alarm_threshold, error_scores, normal_labels

SHOWN = 12


def conclude(model: AutoencoderModel, module: AutoencoderModule, run: Path) -> dict[str, Any]:
    data, rate = module.data.dataset, module.false_alarm_rate
    val, test, normal = data.rows("val"), data.rows("test"), normal_labels(data)
    if (len(val) + 1) * rate < 1:
        log.warning(
            f"{len(val)} validation items are too few to set a false-alarm rate of {rate:g}: expect more alarms."
        )
    threshold = alarm_threshold(model.on_rows(model.net.score, data, val), rate)
    model.card = replace(model.card, settings={"threshold": threshold, "normal": normal, "fid": module.fid})

    pca = Pca.fit(data, model.net.code_size)

    def pca_errors(rows: Any) -> Tensor:
        squares = (
            ((pca.decode(pca.encode(chunk)) - chunk) / data.spec.scale()).square() for chunk in data.chunks(rows)
        )
        return torch.cat([chunk.flatten(1).mean(dim=1) for chunk in squares])

    baseline = error_scores(pca_errors(test), data.labels[test], normal, alarm_threshold(pca_errors(val), rate))
    results: dict[str, Any] = {"test": model.scores(data, "test"), "baseline": {"name": "pca", **baseline}}
    shown = data.inputs(data.sample("test", 4 * SHOWN))
    rows = [
        row
        for part in shown.split(SHOWN)
        for row in (part, model.apply(model.net, part))
        if len(part) == len(shown[:SHOWN])
    ]
    save_sheet(run / "media" / "reconstructions.png", data.spec, torch.cat(rows), len(rows[0]))
    if model.net.variational:
        judge = model.judge(data, "test")
        results["baseline"] |= judge.scores(pca.samples)
        results["real"] = judge.reference()
        save_sheet(run / "media" / "samples.png", data.spec, torch.cat(list(model.like(data, "test", 100))))
    return results


def summary(results: dict[str, Any], module: AutoencoderModule) -> Summary:
    test, variational = results["test"], module.net.variational
    columns = {"model": test, f"PCA, {module.net.code_size} numbers": results["baseline"]}
    rows = {"mse": ".4g", "roc_auc": ".3f", "detection_rate": ".1%", "false_alarm_rate": ".1%"}
    rows |= {"kl": ".1f", "active_units": ".0f", "frechet": ".4g", "fid": ".1f", "precision": ".2f", "recall": ".2f"}
    commands = [("reconstruct", "INPUT", "-o", "OUT"), ("score", "INPUT"), ("embed", "INPUT", "-o", "codes.npz")]
    return Summary(
        columns | ({"real items": results["real"]} if variational else {}),
        rows,
        notes=doubts(test, results["real"]) if variational else [],
        headline=("roc_auc", 1) if "roc_auc" in test else ("mse", -1),
        commands=[*commands, *[("sample", "-n", "64", "-o", "OUT")] * variational],
    )
