"""What the fitting stages return. `--json` prints exactly these."""

from collections.abc import Sequence
from typing import Any

import msgspec

from carclust.features.plan import Role
from carclust.insight.evaluation import Evaluation
from carclust.insight.profiles.columns import Driver
from carclust.insight.profiles.segments import Segment
from carclust.methods.evidence import KEvidence
from carclust.pipeline.examples.review import Review
from carclust.pipeline.fitting.data import TrainingData
from carclust.pipeline.fitting.describe import Fit

_JUDGED_ROWS = 5000


class PlannedColumn(msgspec.Struct, frozen=True, kw_only=True):
    """What `preprocess` decided about one column."""

    role: Role
    reason: str
    unit: str
    missing: int
    unreadable: int
    weight: float
    levels: int | None
    derived_from: str | None


class TextUse(msgspec.Struct, frozen=True, kw_only=True):
    """How much the text columns count, and what read them."""

    columns: list[str]
    leads: bool
    share: float  # of the features' variance
    language_model: str | None
    why_no_language_model: str | None


class Preprocessed(msgspec.Struct, frozen=True, kw_only=True):
    """The column plan. Counts of missing cells are of the sample."""

    rows: int
    sampled_rows: int
    features: int
    columns: dict[str, PlannedColumn]
    text: TextUse | None = None


class Pretrained(msgspec.Struct, frozen=True, kw_only=True):
    """The autoencoder. All is empty for a method that has none."""

    widths: list[int] = []
    steps: int = 0
    losses: dict[str, float] = {}


class Segmentation(msgspec.Struct, frozen=True, kw_only=True):
    """The segments of a fit. Their profiles are of the sample."""

    rows: int
    sampled_rows: int
    features: int
    method: str
    k: int
    sizes: list[int]  # of every row where all were labelled, and otherwise of the sample
    segments: list[Segment]
    explained: dict[str, float]
    leading_columns: list[str]
    main_columns: list[str]
    driver: Driver | None
    k_evidence: KEvidence | None
    changed: int | None = None  # after `update`: rows that the old model labels differently
    added: list[int] = []  # after `update` or `split`: the numbers of the new segments
    examples: Review | None = None  # after a fit that learnt from new examples
    scores: Evaluation | None = None  # after `run`
    text: TextUse | None = None


def preprocessed(data: TrainingData) -> Preprocessed:
    """Describe the plan."""
    columns = {
        column.name: PlannedColumn(
            role=column.role,
            reason=column.reason,
            unit=column.unit,
            missing=column.missing,
            unreadable=column.unreadable,
            weight=column.weight,
            levels=len(column.levels) + len(column.rare) or None,
            derived_from=column.source,
        )
        for column in data.plan.columns
    }
    return Preprocessed(**_shape(data), columns=columns)


def pretrained(data: TrainingData) -> Pretrained:
    """Describe the autoencoder."""
    if data.network is None:
        return Pretrained()
    shape, history = data.network.architecture, data.network.history
    ends = {name: curve[-1] for name, curve in history.items() if curve}
    return Pretrained(
        widths=[shape.inputs, *shape.layers, shape.code_size],
        steps=max((step for step, _ in ends.values()), default=0),
        losses={name: loss for name, (_, loss) in ends.items()},
    )


def segmentation(fit: Fit, sizes: Sequence[int] | None = None, **more: Any) -> Segmentation:
    """Describe a fit. `sizes` are those of the whole table, if it has been labelled."""
    segments = fit.profile.sized(sizes)
    return Segmentation(
        **_shape(fit.data),
        method=fit.model.settings.method,
        k=fit.model.k,
        sizes=[segment.size for segment in segments],
        segments=segments,
        explained=fit.profile.explained,
        leading_columns=fit.profile.leading_columns,
        main_columns=fit.profile.main_columns,
        driver=fit.profile.driver,
        k_evidence=fit.model.evidence,
        examples=fit.review,
        **more,
    )


def _shape(data: TrainingData) -> dict[str, Any]:
    return {
        "rows": data.rows,
        "sampled_rows": len(data.sample.values),
        "features": len(data.encoder.layout.sources),
        "text": _text_use(data),
    }


def _text_use(data: TrainingData) -> TextUse | None:
    columns = [column.name for column in data.plan.features if column.role == "text"]
    if not columns:
        return None
    design, variances = data.encoder.design, data.x[:_JUDGED_ROWS].var(axis=0)
    of_text = variances @ [feature.source in columns for feature in design.features]
    return TextUse(
        columns=columns,
        leads=data.plan.text_leads or len(columns) == len(data.plan.features),
        share=round(float(of_text / max(variances.sum(), 1e-12)), 3),
        language_model=design.language_model or None,
        why_no_language_model=design.why_no_language_model or None,
    )
