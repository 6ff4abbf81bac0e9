"""A fit's start from its examples, and what they showed."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from carclust.arrays import Floats, Ints
from carclust.errors import InputError, UsageError
from carclust.features.parse.cells import pluralise
from carclust.features.parse.rows import Parsed
from carclust.methods.examples.questions import unlike_groups
from carclust.methods.examples.spreading import Spread, spread_answers
from carclust.methods.geometry import single_threaded
from carclust.methods.registry import method_named
from carclust.observer import Observer
from carclust.pipeline.examples.pins import find_rows
from carclust.pipeline.fitting.data import TrainingData
from carclust.settings import MAX_K, Training


@dataclass(frozen=True)
class Taught:
    """The rows that a network is to learn: the sample's, then the examples that are not in it."""

    x: Floats
    rows: Ints  # of the examples in `x`
    answers: Ints  # their clusters
    labels: Ints  # of every row
    scales: Floats  # [features]: how much each counted


def with_their_k(
    data: TrainingData, asked: int | str | None, kept: int | str | None
) -> TrainingData:
    """The data with a segment for each name in its examples, or more if a larger k was given.

    The user `asked` for a k just now. One that was `kept` from earlier yields to more names.
    """
    if data.examples is None:
        return data
    named = len(names_of(data.examples)[1])
    ks = Training(k=asked or kept or "auto").k_range or range(named, named + 1)
    if named > MAX_K:
        raise InputError(f"The examples name {named:,} segments, and the most is {MAX_K:,}.")
    if asked and ks[-1] < named:
        raise UsageError(
            f"The examples name {named} segments, so -k cannot be {asked}. Leave it out."
        )
    if (k := max(ks[0], named)) < 2:
        raise InputError(
            "The examples name only one segment. Answer some rows of another, or give -k to have "
            "the others found."
        )
    return replace(data, settings={**data.settings, "k": k})


def refuse_unteachable(settings: Training) -> None:
    """Only a network that is anchored to its start can be taught one."""
    if not method_named(settings.method).reads("anchor_steps"):
        raise UsageError(f"--method {settings.method} cannot use examples. Use idec or dec.")
    if settings.init != "consensus" or settings.anchor_steps == 0:
        raise UsageError(
            "Examples are taught in the anchoring steps, in place of the consensus. Leave out "
            "--init and --anchor-steps 0, and a preset that sets them."
        )


def names_of(examples: Parsed) -> tuple[Ints, list[str]]:
    """Each example's place among the names, and the names."""
    assert examples.label is not None
    answers, names = pd.factorize(examples.label, sort=True)
    return answers, list(names)


def beside(x: Floats, examples: Floats) -> tuple[Floats, Ints]:
    """`x` with the examples that it lacks at its end, and each example's row there."""
    rows = find_rows(examples, x)
    absent = rows < 0
    rows[absent] = len(x) + np.arange(absent.sum())
    return np.vstack([x, examples[absent]]), rows


def teach(data: TrainingData, k: int, seed: int, observer: Observer) -> Taught:
    """Label the sample from the examples. Clusters past their names are sought far from them."""
    assert data.examples is not None
    answers, names = names_of(data.examples)
    x, rows = beside(data.x, data.encoder.transform(data.examples.values))
    with single_threaded():
        layout, more = data.encoder.layout, k - len(names)
        if more:
            observer.note(
                f"The examples name {len(names)} of the {k} segments. The rest are sought among "
                "the rows unlike any example."
            )
        groups = unlike_groups(x, layout, rows, answers, more, seed) if more else []
        if len(groups) < more:
            raise InputError(
                f"{data.table} has too few rows unlike the examples for "
                f"{pluralise(more, 'more segment')}. Use a smaller -k."
            )
        seeds = np.concatenate([rows, *groups])
        clusters = np.r_[answers, np.repeat(np.arange(len(names), k), list(map(len, groups)))]
        spread = spread_answers(x, layout, seeds, clusters.astype(int), k)
    return Taught(x, rows, answers, answered(spread, x, seeds, clusters), spread.scales)


def answered(spread: Spread, x: Floats, rows: Ints, answers: Ints) -> Ints:
    """The spread's labels, but that every copy of an example has its answer."""
    found = find_rows(x, x[rows])
    return np.where(found >= 0, answers[found], spread.labels).astype(int)
