"""DEC's second phase: the network learns from its own most confident assignments."""

from dataclasses import replace

import numpy as np

from carclust.arrays import Floats, Ints
from carclust.methods.deep.pretraining import Denoising
from carclust.methods.deep.setup import TrainingSetup
from carclust.nn.architecture import History
from carclust.nn.autoencoder import Autoencoder, set_weights, weights_of
from carclust.nn.batches import Inputs
from carclust.nn.clustering import ClusteringLayer, target_distribution
from carclust.nn.inference import apply, block_rows
from carclust.nn.loop import train
from carclust.nn.losses import AutoencoderLoss, SelfTrainingLoss

PATIENCE = 2  # refreshes in a row with next to no change, before training stops


class SelfTraining(Denoising):
    """Feeds the target p: the starting partition at first, then DEC's sharpened assignments."""

    def __init__(self, setup: TrainingSetup, objective: SelfTrainingLoss, start: Ints) -> None:
        self.objective, self.start = objective, start
        self.block = block_rows(setup.architecture)
        self.k = objective.clustering.centres.shape[0]
        super().__init__(setup, neighbours=False)
        self.state |= {"p": np.eye(self.k, dtype=np.float32)[start], "calm": np.array(0)}

    def before_step(self, step: int) -> bool:
        settings = self.setup.settings
        elapsed = step - settings.anchor_steps
        if elapsed < 0 or elapsed % settings.update_interval:
            return True
        q = self.assignments()
        labels = q.argmax(axis=1)
        if self.is_whole(labels):
            self.state |= {f"whole {n}": w for n, w in weights_of(self.objective).items()}
        calm = elapsed > 0 and np.mean(labels != self.state["labels"]) < settings.tolerance
        self.state |= {
            "p": target_distribution(self.setup.smooth_assignments(q), settings.balance),
            "labels": labels,
            "calm": (self.state["calm"] + 1) * calm,
        }
        return bool(self.state["calm"] < PATIENCE)

    def inputs(self, rows: Ints, random: np.random.Generator) -> Inputs:
        inputs = super().inputs(rows, random)
        return replace(inputs, by_row=(self.state["p"][rows], *inputs.by_row))

    def assignments(self) -> Floats:
        """q for every clean row."""
        code = apply(self.objective.shaping.autoencoder.encoder, self.setup.task.x, self.block)
        return apply(self.objective.clustering, code, self.block)

    def is_whole(self, labels: Ints) -> bool:
        """Whether every cluster of the start still has rows."""
        return bool(np.isin(np.unique(self.start), labels).all())


def self_train(
    setup: TrainingSetup,
    autoencoder: Autoencoder,
    clustering: ClusteringLayer,
    start: Ints,
    rebuild: bool,
    centres_only: bool = False,
) -> History:
    """Train in place, and return the loss curves.

    If a cluster ends empty, go back to the last refresh at which none was.
    """
    task, settings = setup.task, setup.settings
    shaping = AutoencoderLoss(autoencoder, rebuild, 0)
    objective = SelfTrainingLoss(shaping, clustering, settings.gamma if rebuild else 1)
    provider = SelfTraining(setup, objective, start)
    schedule = setup.training_schedule()
    if settings.anchor_steps and not schedule.cooldown:
        # At the full rate, the first steps scatter the code. Borders settle at a falling rate.
        schedule = replace(
            schedule,
            warmup=schedule.warmup or settings.anchor_steps // 5,
            cooldown=schedule.steps + settings.anchor_steps // 2,
        )
    moving = [] if centres_only else [autoencoder if rebuild else autoencoder.encoder]
    history = train(
        objective,
        provider,
        replace(schedule, steps=settings.anchor_steps + schedule.steps),
        task.compute,
        task.observer,
        task.snapshots,
        [p for cell in (*moving, clustering) for p in cell.trainable_params()],
    )
    whole = {
        n.removeprefix("whole "): w for n, w in provider.state.items() if n.startswith("whole")
    }
    labels = provider.assignments().argmax(axis=1)
    if whole and not provider.is_whole(labels):
        set_weights(objective, whole)
        task.observer.note("Training emptied a segment, so the model is from before that happened.")
    return history
