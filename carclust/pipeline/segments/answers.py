"""New examples for a model whose segments were split or merged, and so are not its clusters."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from carclust.arrays import Bools
from carclust.features.parse.cells import level_key
from carclust.pipeline.examples.teaching import names_of
from carclust.pipeline.fitting.data import TrainingData
from carclust.pipeline.model import Model
from carclust.pipeline.segments.edits import Answer
from carclust.settings import Compute


def named_by_examples(
    model: Model, fitted: TrainingData, data: TrainingData, compute: Compute
) -> Model:
    """Give a new name to the edited segment that holds most of its examples, if that has none."""
    if data.examples is None or not model.segments.edits:
        return model
    given, spelt = names_of(data.examples)
    stored = names_of(fitted.examples)[1] if fitted.examples else []
    known, names = set(map(level_key, [*model.names, *stored])), list(model.names)
    edited = {number for edit in model.segments.edits for number in edit.parts}
    labels = model.assigner(compute)(model.encoder.transform(data.examples.values)).labels
    for answer in np.argsort(-np.bincount(given), kind="stable"):
        place = np.bincount(labels[given == answer]).argmax()
        is_free = model.ids[place] in edited and names[place] in model.segments.generated
        if is_free and level_key(spelt[answer]) not in known:
            names[place] = spelt[answer]
    return replace(model, names=names)


def keeping_answers(
    model: Model, data: TrainingData, new: Bools, names: Mapping[int, str], compute: Compute
) -> Model:
    """The model in which each `new` example is in the segment that it names, whatever the edits."""
    assert data.examples is not None
    given, spelt = names_of(data.examples)
    x, segments = data.encoder.transform(data.examples.values), model.segments
    found = np.array(model.ids)[model.assigner(compute)(x).labels]
    keys = np.array([level_key(name) for name in spelt])[given]
    for number, name in names.items():
        if (astray := new & (keys == level_key(name)) & (found != number)).any():
            segments = segments.with_edit(Answer((number,), x[astray]))
    return replace(model, segments=segments)
