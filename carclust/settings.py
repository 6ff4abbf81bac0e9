"""Every option, declared once: the command line, the recipe and the Python API read these.

A default of None means that the value depends on the method or on the table's shape.
"""

import re
from collections.abc import Mapping
from itertools import pairwise
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta

from carclust.errors import CarclustError, UsageError, suggest

MAX_K = 1000
MAX_WEIGHTS = 15_000_000  # ten times those of the DEC paper's network


def about(text: str, panel: str = "", metavar: str = "") -> Meta:
    """Describe an option for `--help`. Without a panel it stands among the common options."""
    return Meta(description=text, extra={"panel": panel, "metavar": metavar})


Count = Annotated[int, Meta(ge=1, le=10**9)]
Whole = Annotated[int, Meta(ge=0, le=10**9)]
Positive = Annotated[float, Meta(gt=0, le=1e12)]
Amount = Annotated[float, Meta(ge=0, le=1e12)]
Share = Annotated[float, Meta(ge=0, le=1)]
Width = Annotated[int, Meta(ge=1, le=16384)]
Optimizer = Literal["adam", "sgd"]


class Options(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A frozen group of options. Build one from user input with `validated`."""


class Reading(Options, frozen=True, kw_only=True):
    """How to read a file, for the cases where it cannot be told from the file."""

    encoding: Annotated[str | None, about("Text encoding.", "Reading", "NAME")] = None
    delimiter: Annotated[str | None, about("Cell delimiter, or 'tab'.", "Reading", "CHAR")] = None
    decimal: Annotated[Literal[".", ","] | None, about("Decimal mark.", "Reading")] = None
    header: Annotated[bool | None, about("Whether the columns have names.", "Reading")] = None
    sheet: Annotated[str | None, about("The sheet of a workbook.", "Reading", "NAME")] = None


class ColumnFlags(Options, frozen=True, kw_only=True):
    """Choices about columns. They win over the recipe's."""

    ignore: Annotated[tuple[str, ...], about("Leave a column out.", "Columns", "COL")] = ()
    number: Annotated[tuple[str, ...], about("Read a column as numbers.", "Columns", "COL")] = ()
    category: Annotated[tuple[str, ...], about("Read a column as levels.", "Columns", "COL")] = ()
    text: Annotated[tuple[str, ...], about("Read a column as prose.", "Columns", "COL")] = ()
    label: Annotated[
        str | None, about("Known classes: never a feature, only for scoring.", "Columns", "COL")
    ] = None
    known: Annotated[
        str | None, about("A partly filled column of your own segments.", "Columns", "COL")
    ] = None
    volume: Annotated[
        str | None, about("Units sold: never a feature, only for sizing.", "Columns", "COL")
    ] = None
    within: Annotated[
        str | None, about("Compare each row with its own year or group.", "Columns", "COL")
    ] = None
    language_model: Annotated[
        str | None, about("The sentence model that reads titles.", "Columns", "NAME|DIR|none")
    ] = None
    weight: Annotated[
        dict[str, Positive], about("Make a column count W times as much.", "Columns", "COL=W")
    ] = {}
    missing: Annotated[
        dict[str, tuple[str, ...]], about("A value that means missing.", "Columns", "COL=VALUE")
    ] = {}
    image_shape: Annotated[
        Annotated[str, Meta(pattern=r"^[1-9]\d*[xX][1-9]\d*$")] | None,
        about("The number columns are an image's pixels.", "Columns", "HxW"),
    ] = None


class Scaling(Options, frozen=True, kw_only=True):
    """How parsed values become features: the recipe's `[scaling]` table."""

    style: Literal["balanced", "minmax"] | None = None  # None is "balanced", unless a preset says
    category_weight: Positive | None = None

    def allows(self, used: "Scaling") -> bool:
        """Whether features scaled as `used` are what these settings ask for."""
        same_style = self.style in (None, used.style or "balanced")
        return same_style and self.category_weight in (None, used.category_weight)


_NET, _PRE, _DEC, _FUZZY = "Network", "Pretraining", "Clustering", "Fuzzy methods"


class Training(Options, frozen=True, kw_only=True):
    """What to fit and how: the recipe's `[training]` table."""

    k: Annotated[
        int | str,
        about("Segments: a number, 'auto' or a range such as 3..10.", metavar="N|auto|A..B"),
    ] = "auto"
    method: Annotated[str, about("The clustering method.", metavar="NAME")] = "idec"

    network: Annotated[Literal["dense", "dcec", "dcnn"], about("The autoencoder.", _NET)] = "dense"
    layers: Annotated[
        tuple[Width, ...] | None, about("Hidden widths, or channels, such as 128,64.", _NET, "W,W")
    ] = None
    code_size: Annotated[Width | None, about("Width of the code layer.", _NET)] = None
    noise: Annotated[
        Amount | None, about("Input noise, in standard deviations of each feature.", _NET)
    ] = None
    neighbour_weight: Annotated[
        Amount | None, about("Weight of the loss that keeps neighbours together.", _NET)
    ] = None
    shift: Annotated[Amount | None, about("Largest random shift of an image, px.", _NET)] = None
    rotation: Annotated[Amount | None, about("Largest random rotation, degrees.", _NET)] = None
    warmup: Annotated[Whole, about("Steps over which the learning rate rises.", _NET)] = 0
    accumulate: Annotated[Count, about("Batches whose gradients make one step.", _NET)] = 1
    mixed_precision: Annotated[bool, about("Multiply matrices in float16.", _NET)] = False

    pretrain_steps: Annotated[Count | None, about("Length of pretraining.", _PRE)] = None
    pretrain_epochs: Annotated[Count | None, about("The same, in passes.", _PRE)] = None
    pretrain_batch_size: Annotated[Whole | None, about("Rows a batch; 0 is all.", _PRE)] = None
    pretrain_optimizer: Annotated[Optimizer, about("The optimiser.", _PRE)] = "adam"
    pretrain_learning_rate: Annotated[Positive | None, about("The learning rate.", _PRE)] = None
    layerwise: Annotated[bool | None, about("First train one layer at a time.", _PRE)] = None

    init: Annotated[
        Literal["consensus", "kmeans", "gmm"], about("The partition that DEC starts from.", _DEC)
    ] = "consensus"
    steps: Annotated[Count | None, about("Most steps, or iterations, of training.", _DEC)] = None
    epochs: Annotated[Count | None, about("The same, in passes.", _DEC)] = None
    batch_size: Annotated[Whole | None, about("Rows a batch; 0 is all.", _DEC)] = None
    optimizer: Annotated[Optimizer, about("The optimiser.", _DEC)] = "adam"
    learning_rate: Annotated[Positive | None, about("The learning rate.", _DEC)] = None
    anchor_steps: Annotated[
        Whole | None, about("Steps that teach the starting partition to the network.", _DEC)
    ] = None
    alpha: Annotated[Positive, about("Degrees of freedom of the Student-t kernel.", _DEC)] = 1.0
    gamma: Annotated[Positive | None, about("Weight of the clustering loss.", _DEC)] = None
    balance: Annotated[Amount, about("Beta, added to cluster sizes in the target.", _DEC)] = 0.0
    update_interval: Annotated[Count | None, about("Steps between new targets.", _DEC)] = None
    tolerance: Annotated[Share | None, about("Stop when less than this changes.", _DEC)] = None

    fuzzifier: Annotated[
        Annotated[float, Meta(gt=1, le=100)] | None, about("m: larger is softer.", _FUZZY)
    ] = None
    sigma: Annotated[Positive | None, about("Width of the Gaussian kernel.", _FUZZY)] = None
    weight_decay: Annotated[Amount | None, about("AE-KFC's lambda2.", _FUZZY)] = None
    neighbourhood: Annotated[Amount | None, about("Weight of a row's neighbours.", _FUZZY)] = None
    view_agreement: Annotated[Amount | None, about("Weight of the nuclear norm.", _FUZZY)] = None
    view_entropy: Annotated[Positive | None, about("Larger evens view weights.", _FUZZY)] = None
    block_size: Annotated[Count | None, about("Rows in a block of the one pass.", _FUZZY)] = None

    @property
    def k_range(self) -> range | None:
        """The values of k to consider: one for a number, and None for 'auto'."""
        text = str(self.k).strip().lower()
        if text == "auto":
            return None
        match = re.fullmatch(r"(\d{1,9})(?:\s*\.\.\s*(\d{1,9}))?", text)
        if not match or not 2 <= int(match[1]) <= int(match[2] or match[1]) <= MAX_K:
            raise ValueError(
                f"k is {self.k!r}; give a number from 2 to {MAX_K}, 'auto' or a range such as 3..10"
            )
        return range(int(match[1]), int(match[2] or match[1]) + 1)

    def refuse_huge_network(self, inputs: int) -> None:
        """Adam keeps three copies of the encoder and of its mirror, and checkpoints two more."""
        widths = (inputs, *(self.layers or ()), self.code_size or 1)
        kernel = 1 if self.network == "dense" else 9
        weights = kernel * sum(a * b for a, b in pairwise(widths[self.network != "dense" :]))
        if weights > MAX_WEIGHTS:
            raise UsageError(
                f"These layers give the encoder at least {weights:,} weights, and the most is "
                f"{MAX_WEIGHTS:,}. Give --layers smaller widths, such as 500,500,2000"
            )

    def __post_init__(self) -> None:
        _ = self.k_range
        self.refuse_huge_network(1)


class Compute(Options, frozen=True, kw_only=True):
    """Where and how the arithmetic runs."""

    seed: Annotated[
        Annotated[int, Meta(ge=0, lt=2**31)],
        about("The same seed gives the same labels.", "Compute"),
    ] = 0
    device: Annotated[Literal["cpu", "gpu", "ascend"], about("The device.", "Compute")] = "cpu"
    mode: Annotated[Literal["graph", "pynative"], about("Compiled or eager.", "Compute")] = "graph"
    runtime: Annotated[
        Literal["auto", "onnx", "mindspore"], about("What runs a network to label.", "Compute")
    ] = "auto"
    threads: Annotated[
        Annotated[int, Meta(ge=1, le=1024)] | None, about("Most threads to use.", "Compute")
    ] = None


class Writing(Options, frozen=True, kw_only=True):
    """What a file of labels holds."""

    probabilities: Annotated[bool, about("Add a column for each segment.", "Output")] = False
    embedding: Annotated[bool, about("Add the row's coordinates.", "Output")] = False
    explain: Annotated[bool, about("Add the runner-up, and the deciding cells.", "Output")] = False
    keep: Annotated[tuple[str, ...], about("Copy only these input columns.", "Output", "COL")] = ()
    bom: Annotated[bool, about("Start CSV with the mark that Excel wants.", "Output")] = False


class Limits(Options, frozen=True, kw_only=True):
    """When new data is too different, or too broken, to be used."""

    allow_drift: Annotated[bool, about("Carry on despite gross drift.", "Checks")] = False
    fail_on_drift: Annotated[bool, about("Exit 4 on mild drift too.", "Checks")] = False
    max_bad: Annotated[
        str | float | None,
        about("Exit 4 if more rows are unplaced or have unreadable cells.", "Checks", "5%"),
    ] = None

    @property
    def max_bad_share(self) -> float:
        """`max_bad`, which is a percentage or a share, as a share."""
        text = "1" if self.max_bad is None else str(self.max_bad).strip()
        match = re.fullmatch(r"(\d*\.?\d+(?:e-\d+)?)\s*(%?)", text)
        if not match or (share := float(match[1]) / (100 if match[2] else 1)) > 1:
            raise ValueError(f"max_bad is {text!r}; give a percentage such as 5%, or 0.05")
        return share

    def __post_init__(self) -> None:
        _ = self.max_bad_share
        if self.allow_drift and self.fail_on_drift:
            raise ValueError("give --allow-drift or --fail-on-drift, not both")


def fields_in(*panels: str) -> frozenset[str]:
    """The Training fields that `--help` shows in these panels."""
    hints = Training.__annotations__
    return frozenset(
        n for n, hint in hints.items() if hint.__metadata__[-1].extra["panel"] in panels
    )


PRETRAIN_FIELDS = fields_in(_NET, _PRE) | {"method"}
TRAIN_FIELDS = fields_in("", _NET, _DEC, _FUZZY) - {"network", "layers", "code_size"}
UPDATE_FIELDS = frozenset({"steps", "epochs", "batch_size", "learning_rate"})

T = TypeVar("T", bound=msgspec.Struct)


def validated(
    kind: type[T], values: Mapping[str, Any], error: type[CarclustError] = UsageError, at: str = ""
) -> T:
    """Build `kind` from user input, or raise `error` naming the key; `at` prefixes the message."""
    for key in values:
        if key not in kind.__struct_fields__:
            raise error(f"{at}Unknown setting {key!r}.{suggest(key, kind.__struct_fields__)}")
    try:
        return msgspec.convert(values, kind, strict=False)
    except msgspec.ValidationError as fault:
        problem, _, where = str(fault).partition(" - at `$.")
        name = f" for {where.rstrip('`')}" if where else ""
        raise error(f"{at}Bad value{name}: {problem.replace('`', '')}.") from None
