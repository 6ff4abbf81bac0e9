"""Why `-k auto` chose its k, in a form that is stored with the model."""

import msgspec


class KScore(msgspec.Struct, frozen=True, kw_only=True):
    """One value of k. Each field runs from 0 to 1, and higher is better."""

    k: int
    score: float  # the geometric mean of the three below
    agreement: float  # how far different clustering methods find these same segments
    separation: float  # how much nearer rows are to their own segment: 1 from a silhouette of 0.5
    fit: float  # how well the segments predict unseen rows, beside the k that does it best


class KEvidence(msgspec.Struct, frozen=True, kw_only=True):
    """The values of k that were tried, in order."""

    chosen: int
    structured: bool  # False when the table is one cloud, which any k only slices
    rows: list[KScore]
    near_ties: list[int] = []  # larger values of k that the scores cannot tell from the chosen
