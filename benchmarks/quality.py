"""Accuracy, refusal and pointing, measured through `leaflens diagnose` on the reference data.

LEAFLENS_DATA=folder python benchmarks/quality.py [--split test] [--model default]
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from leaflens import images, paths
from leaflens.evaluation import localisation
from leaflens.metrics import Share, calibration_error
from leaflens.models.card import HEALTHY


def diagnose(files: Sequence[Path], model: str, *options: str) -> pd.DataFrame:
    """The command's lines, in the files' order."""
    command = [sys.executable, "-m", "leaflens_app", "diagnose", "--json", "--model", model]
    output = subprocess.check_output([*command, *options, *map(str, files)])
    return pd.DataFrame(map(json.loads, output.splitlines()))


def answers(root: Path, split: str, model: str) -> pd.DataFrame:
    """A column a domain. A refused leaf counts as a wrong answer."""
    rows = pd.read_csv(root / "reference.csv")
    columns = {}
    for domain, photos in rows[rows.split == split].groupby("domain"):
        said = diagnose([root / path for path in photos.path], model)
        truth = photos.label.to_numpy()
        right, ok, answered = said.label == truth, said.status == "ok", said.label.notna()
        error = calibration_error(said.confidence[answered], right[answered])
        columns[domain] = {
            "top-1": Share.of(right),
            "`ok`": Share.of(ok),
            "right, of `ok`": Share.of(right[ok]),
            "refused as `not_a_leaf`": Share.of(said.status == "not_a_leaf"),
            "diseased, but `ok` and `healthy`": Share.of(
                (ok & (said.label == HEALTHY))[truth != HEALTHY]
            ),
            "calibration error": f"{100 * error:.1f} points",
        }
    return pd.DataFrame(columns).map(str)


def strangers(root: Path, split: str, model: str) -> pd.DataFrame:
    """Photos for which the model has no right answer. Coffee is `val`'s set, and beans `test`'s."""
    unknown = "beans/[ab]*" if split == "test" else "lesions/bracol_coffee"
    columns = {}
    for name, pattern in {"no leaf": f"not_leaf/{split}", "unknown disease": unknown}.items():
        said = diagnose(sorted(root.glob(f"{pattern}/[!.]*.jpg")), model)
        columns[name] = {
            f"`{s}`": Share.of(said.status == s) for s in ("not_a_leaf", "unsure", "ok")
        }
        columns[name]["`ok` and `healthy`"] = Share.of(
            (said.status == "ok") & (said.label == HEALTHY)
        )
    return pd.DataFrame(columns).map(str)


def pointing(root: Path, split: str, model: str) -> pd.DataFrame:
    """How often each map's peak is in a lesion."""
    rows = pd.read_csv(root / "lesions.csv")
    rows = rows[(rows.split == split) & (rows.lesion_fraction < localisation.MAX_LESION_FRACTION)]
    scores = []
    with tempfile.TemporaryDirectory() as folder:
        said = diagnose([root / path for path in rows.path], model, "--maps", folder)
        for photo, drawn, maps in zip(rows.path, rows.lesion_mask, said.maps, strict=True):
            mask = np.asarray(images.load_mask(root / drawn)) > 0
            hits = {
                name: localisation.points_at_lesion(np.load(f), mask) for name, f in maps.items()
            }
            scores.append(hits | localisation.baselines(images.load(root / photo), mask))
    groups = pd.DataFrame(scores).astype(float).groupby(rows.domain.to_numpy())
    table = groups.mean().map("{:.1%}".format).assign(photos=groups.size())
    return table.transpose()


def main() -> None:
    """Print the three tables."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=["val", "test"], default="test")
    parser.add_argument("--model", default="default")
    options = parser.parse_args()
    root = paths.reference_data() or sys.exit("Set LEAFLENS_DATA to the reference data.")
    for measure in (answers, strangers, pointing):
        print(measure(root, options.split, options.model).to_string(), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
