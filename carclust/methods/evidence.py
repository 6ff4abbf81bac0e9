"""Why `-k auto` chose its k, in a form that is stored with the model."""

import msgspec


class KScore(msgspec.Struct, frozen=True, kw_only=True):
    """One value of k. Higher is better in every field."""

    k: int
    score: float
    agreement: float  # how far different clustering methods find the same k segments, 0 to 1
    separation: float  # how far a row's nearest rows share its segment, 0 to 1


class KEvidence(msgspec.Struct, frozen=True, kw_only=True):
    """The values of k that were tried, in order."""

    chosen: int
    structured: bool  # False when the table is one cloud, which any k only slices
    rows: list[KScore]
