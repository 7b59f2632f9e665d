"""What a `Dataset` holds, in numbers and as histograms."""

from typing import Any, NamedTuple

import numpy as np

from rltk.abstraction.columns import is_category
from rltk.abstraction.pipeline import Dataset
from rltk.data.transitions import Columns


class Histograms(NamedTuple):
    """The arguments of `rltk.reports.save_histograms`, apart from the folder."""

    arrays: list[np.ndarray]
    names: list[str]
    x_label: str
    bins: int


def describe(dataset: Dataset, batch_size: int) -> dict[str, dict[str, Any]]:
    """Sizes, and for both parts the ranges of the columns and the moments of the states."""
    sizes: dict[str, Any] = {
        "batches_per_epoch": max(1, len(dataset.train["action"]) // batch_size)
    }
    for name, shape in dataset.raw_shapes.items():
        sizes[name] = {"logged": list(shape), "prepared": list(dataset.train[name].shape[1:])}
    parts = {"train": dataset.train, "validation": dataset.validation}
    return {"sizes": sizes} | {name: _describe(part, dataset) for name, part in parts.items()}


def _describe(part: Columns, dataset: Dataset) -> dict[str, Any]:
    facts: dict[str, Any] = {"rows": len(part["action"])}
    for name in ("action", "reward", "label"):
        if name in part:
            facts[name] = {"min": part[name].min().item(), "max": part[name].max().item()}
    for name in dataset.space:
        if not is_category(part[name]):
            moments = {"mean": part[name].mean(), "deviation": part[name].std(dtype=np.float32)}
            facts[name] = {key: round(float(value), 4) for key, value in moments.items()}
    return facts


def data_histograms(dataset: Dataset) -> list[Histograms]:
    """The rewards, labels and Q-values of all rows but oversampled copies."""
    groups = []
    for x_label, bins, columns in (
        ("Reward", 10, ["reward"]),
        ("Label", 10, ["label", "next_label"]),
        ("Q-value", 50, ["q_values", "next_q_values"]),
    ):
        names = [name for name in columns if name in dataset.train]
        parts = [(dataset.original_rows()[n], dataset.validation[n]) for n in names]
        groups.append(Histograms(list(map(np.concatenate, parts)), names, x_label, bins))
    return groups
