"""A recipe and a collection in; a calibrated model in the store out."""

import logging
from dataclasses import asdict

from leaflens import paths
from leaflens.data import reference
from leaflens.data.collection import Collection, Item
from leaflens.errors import DataError
from leaflens.models import store, weights
from leaflens.models.card import Card
from leaflens.models.gallery import Gallery
from leaflens.models.model import Model, load_model, save_model
from leaflens.progress import Progress, silent
from leaflens.training import loop
from leaflens.training.calibrate import calibrate, make_gallery
from leaflens.training.learners import CnnLearner, Learner, SeqRnnLearner
from leaflens.training.recipe import Recipe
from leaflens.training.views import digest

log = logging.getLogger(__name__)


def train(
    recipe: Recipe, collection: Collection, name: str, seed: int = 0, progress: Progress = silent
) -> Model:
    """Train on `train`, choose and calibrate on `val`, and save. `test` photos are never read.

    Calling it again with the same arguments after a kill resumes the run.
    """
    store.vacant_folder(name)
    photos, val = _splits(collection)
    if failures := reference.fetch([*photos, *val], progress):
        raise failures[0]
    learner: Learner = (
        CnnLearner(recipe, photos, val, seed)
        if recipe.architecture == "cnn"
        else SeqRnnLearner(recipe, photos, val, seed, progress)
    )
    gallery = make_gallery(learner, progress)
    identity = [(i.sha256, i.label, i.domain, i.split, bool(i.leaf_mask)) for i in (*photos, *val)]
    run = digest(name, recipe, seed, learner.backbone.fingerprint, identity)
    checkpoint = paths.cache() / "runs" / f"{run}.safetensors"
    loop.fit(learner, seed, checkpoint, progress)

    tensors = weights.nested({"network": learner.network.state_dict(), "gallery": asdict(gallery)})
    if recipe.int8:
        tensors = weights.quantised(tensors)
        rounded = weights.restored(tensors)
        learner.network.load_state_dict(weights.under("network", rounded))
        gallery = Gallery(**weights.under("gallery", rounded))
    logits, evidence = learner.read_val()
    non_leaves = [item for item in collection.non_leaves if item.split == "val"]
    card = Card(
        architecture=recipe.architecture,
        backbone=recipe.backbone,
        preprocessing=learner.backbone.preprocessing.model_copy(update={"size": learner.read_size}),
        seq_rnn=recipe.seq_rnn if recipe.architecture == "seq_rnn" else None,
        labels=learner.labels,
        crops=tuple(sorted({item.crop for item in photos} - {""})),
        domains=tuple(sorted({item.domain for item in photos} - {""})),
        collection=collection.name,
        recipe=recipe.model_dump(mode="json"),
        seed=seed,
        calibration=calibrate(learner, logits, evidence, gallery, non_leaves, progress),
        validation=loop.val_scores(learner, logits),
        licence=collection.licence,
    )
    save_model(name, card, tensors, (item.sha256 for item in photos))
    checkpoint.unlink()
    return load_model(name)


def _splits(collection: Collection) -> tuple[list[Item], list[Item]]:
    photos, held = collection.split("train"), collection.split("val")
    labels = {item.label for item in photos}
    val = [item for item in held if item.label in labels]
    if len(labels) < 2 or not val:
        raise DataError(
            f"The collection {collection.name} has {len(labels)} label(s) in train and {len(val)} "
            "val photo(s) of them. Training needs two labels, and some val photos."
        )
    if len(val) < len(held):
        log.info("Left out %d val photos whose label is not in train.", len(held) - len(val))
    return photos, val
