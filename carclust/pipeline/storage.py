"""A model to and from the files of its folder."""

from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from carclust.arrays import Arrays
from carclust.errors import InputError
from carclust.features.encode.encoder import Encoder
from carclust.features.parse.rows import Parsed
from carclust.features.plan import Plan
from carclust.insight.drift.outliers import OutlierBounds
from carclust.insight.drift.reference import Reference
from carclust.methods.base import FittedParams
from carclust.methods.deep.assign import graph_of, with_graph
from carclust.methods.evidence import KEvidence
from carclust.nn.architecture import Architecture, History, Network
from carclust.nn.checkpoint import CENTRES, StoredWeights, to_checkpoint
from carclust.nn.graph import Graph
from carclust.observer import Observer
from carclust.pipeline.examples.pins import Pins
from carclust.pipeline.fitting.data import TrainingData
from carclust.pipeline.model import Model
from carclust.pipeline.provenance import Provenance
from carclust.pipeline.segments.numbering import SegmentMap
from carclust.settings import Scaling, Training
from carclust.store.arrays import from_npz, to_npz
from carclust.store.bundle import Bundle, commit, with_manifest
from carclust.store.editable import (
    NAMES,
    RECIPE,
    is_edited,
    names_text,
    parse_names,
    revised_names,
    sealed,
)
from carclust.store.folder import (
    ARRAYS,
    AUTOENCODER,
    CARRIED,
    DEC,
    EXAMPLES,
    GRAPH,
    HISTORY,
    SAMPLE,
    ModelFolder,
    recipe_of,
)
from carclust.store.sample import from_arrow, to_arrow


class _Fitted(msgspec.Struct, frozen=True, kw_only=True):
    k: int
    settings: Training
    names: list[str]  # for a segment that the names file does not list
    architecture: Architecture | None
    evidence: KEvidence | None
    reference: Reference
    segments: dict[str, Any] | None = None  # absent from format 1


class _Body(msgspec.Struct, frozen=True, kw_only=True):
    """The manifest's own keys."""

    table: str
    rows: int
    forced: bool
    scaling: Scaling
    settings: dict[str, Any]
    pretrained: Architecture | None
    plan: Plan
    encoder: dict[str, Any]
    fitted: _Fitted | None
    # These are absent from format 1.
    command: str | None = None
    origin: str | None = None
    updated: bool = False
    renamed: bool = False
    recipe: str | None = None


class SavedModel:
    """One version of a model folder. Each part is decoded when it is first used."""

    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle
        self._body = msgspec.convert(bundle.manifest, _Body)
        self._arrays = from_npz(bundle.files[ARRAYS])
        self.plan = self._body.plan

    @classmethod
    def published(cls, folder: str | Path) -> "SavedModel":
        """Open a folder's published model, and check the files that the user may have edited."""
        stored = cls(ModelFolder(folder).published())
        if is_edited(stored.bundle.files.get(RECIPE, sealed(""))):
            from carclust.features.recipe.resolve import load_recipe

            load_recipe(Path(folder, RECIPE))
        _ = stored.names
        return stored

    @cached_property
    def names(self) -> list[str]:
        assert self._body.fitted is not None
        content = self.bundle.files.get(NAMES, b"")
        return parse_names(
            content, self.bundle.folder / NAMES, self.segments.ids, self._body.fitted.names
        )

    @cached_property
    def segments(self) -> SegmentMap:
        fitted = self._body.fitted
        assert fitted is not None
        if fitted.segments is None:
            as_written = not is_edited(self.bundle.files.get(NAMES, b""))
            return replace(SegmentMap.plain(fitted.k), generated=tuple(fitted.names) * as_written)
        return SegmentMap.restore(fitted.segments, _part(self._arrays, "segments"))

    @cached_property
    def encoder(self) -> Encoder:
        return Encoder.restore(self._body.encoder, _part(self._arrays, "encoder"))

    @cached_property
    def history(self) -> dict[str, History]:
        """The loss curves of "pretrain" and of "train"."""
        return msgspec.json.decode(self.bundle.files[HISTORY], type=dict[str, History])

    @cached_property
    def data(self) -> TrainingData:
        """What the model is fitted from, less its network."""
        body = self._body
        return TrainingData(
            *(body.plan, body.scaling, self.encoder, from_arrow(self.bundle.files[SAMPLE])),
            *(body.table, body.rows, body.settings),
            forced=body.forced,
            provenance=self.provenance,
            examples=self.examples,
        )

    @cached_property
    def examples(self) -> Parsed | None:
        return from_arrow(self.bundle.files[EXAMPLES]) if EXAMPLES in self.bundle.files else None

    @cached_property
    def provenance(self) -> Provenance:
        body, bundle, names, renamed = self._body, self.bundle, {}, False
        if body.fitted:
            try:
                names = dict(zip(self.segments.ids, self.names, strict=True))
                renamed = self.names != body.fitted.names
            except InputError:
                renamed = True  # the user is halfway through an edit
        in_folder = recipe_of(bundle.files[RECIPE]) if RECIPE in bundle.files else None
        return Provenance(
            origin=body.origin or bundle.manifest["id"],
            updated=body.updated,
            renamed=body.renamed or renamed,
            recipe=body.recipe or in_folder,
            names=names,
            access=bundle.access,
        )

    @cached_property
    def network(self) -> Network | None:
        """The pretrained autoencoder, if there is one."""
        if self._body.pretrained is None:
            return None
        weights = StoredWeights(self.bundle.files[AUTOENCODER])
        return Network(self._body.pretrained, weights, self.history["pretrain"])

    @cached_property
    def model(self) -> Model:
        fitted, clusters, network = self._body.fitted, _part(self._arrays, "clusters"), None
        assert fitted is not None
        if fitted.architecture:
            weights, content = StoredWeights(self.bundle.files[DEC]), self.bundle.files.get(GRAPH)
            if "centres" not in clusters:  # format 1 has them only in the checkpoint
                clusters["centres"] = weights.centres
            graph = Graph(content, weights, clusters["centres"], stored=True) if content else None
            network = Network(fitted.architecture, weights, graph=graph)
        return Model(
            self.plan,
            self.encoder,
            fitted.settings,
            FittedParams(
                clusters, _part(self._arrays, "constants"), network, self.history["train"]
            ),
            self.segments,
            self.names,
            OutlierBounds(**_part(self._arrays, "reach")),
            fitted.reference.completed(self.plan, lambda: self.data.sample),
            fitted.evidence,
            from_arrow(self.bundle.files[CARRIED]) if CARRIED in self.bundle.files else None,
            Pins(**pins) if (pins := _part(self._arrays, "pins")) else None,
        )


def save(
    folder: Path,
    observer: Observer,
    data: TrainingData,
    model: Model | None = None,
    keep_names: bool = False,
    command: str = "update",
    recipe: bytes | None = None,
) -> None:
    """Commit a pending model, or publish a complete one. The caller holds the folder's lock.

    With `keep_names` the model is a revision of the published one, whose names file is amended.
    `recipe` replaces the folder's in the same commit.
    """
    provenance = data.provenance
    design, encoder_arrays = data.encoder.export()
    parts = {"encoder": encoder_arrays}
    pretrained, fitted = data.network, None
    history = {"pretrain": pretrained.history if pretrained else {}}
    files = {SAMPLE: to_arrow(data.sample)}
    if data.examples:
        files[EXAMPLES] = to_arrow(data.examples)
    if pretrained:
        files[AUTOENCODER] = to_checkpoint(pretrained.weights)
    if model:
        state = model.state
        files |= _network_files(state)
        if model.carried:
            files[CARRIED] = to_arrow(model.carried)
        parts |= {"clusters": state.clusters, "constants": state.constants}
        parts["segments"] = model.segments.export()[1]
        parts["reach"] = asdict(model.reach)
        parts["pins"] = asdict(model.pins) if model.pins else {}
        history["train"] = state.history
        fitted = _fitted(model)
    files[ARRAYS] = to_npz({f"{p}.{n}": a for p, part in parts.items() for n, a in part.items()})
    files[HISTORY] = msgspec.json.encode(history)
    body = _Body(
        table=data.table,
        rows=data.rows,
        forced=data.forced,
        scaling=data.scaling,
        settings=data.settings,
        pretrained=pretrained.architecture if pretrained else None,
        plan=data.plan,
        encoder=design,
        fitted=fitted,
        command=command if model else None,
        origin=provenance.origin,
        updated=provenance.updated,
        renamed=provenance.renamed,
        recipe=provenance.recipe,
    )
    keys = msgspec.to_builtins(body, str_keys=True)
    if model is None:
        notes = commit(folder, with_manifest(keys, files), provenance.access)
    else:
        names, saved = _names_file(folder / NAMES, model, provenance if keep_names else None)
        files |= {name: text for name, text in [(NAMES, names), (RECIPE, recipe)] if text}
        notes = ModelFolder(folder).publish(keys, files, provenance.access, saved)
    for note in notes:
        observer.warn(note)


def _names_file(
    path: Path, model: Model, revising: Provenance | None
) -> tuple[bytes | None, list[bytes]]:
    """The new names file, if it needs one, and the old one if that lives on in it."""
    if revising and path.is_file():
        old = path.read_bytes()
        new = revised_names(old, revising.names, dict(zip(model.ids, model.names, strict=True)))
        if new:
            return None if new == old else new, [old]
    return sealed(names_text(model.ids, model.names)), []


def _fitted(model: Model) -> _Fitted:
    network = model.state.network
    return _Fitted(
        k=model.k,
        settings=model.settings,
        names=model.names,
        architecture=network.architecture if network else None,
        evidence=model.evidence,
        reference=model.reference,
        segments=model.segments.export()[0],
    )


def _network_files(state: FittedParams) -> dict[str, bytes]:
    """The trained network's checkpoint, and its graph if it exports."""
    if state.network is None:
        return {}
    weights, graph = state.network.weights, graph_of(with_graph(state))
    if not (isinstance(weights, StoredWeights) and graph and graph.stored):
        weights = {**weights, CENTRES: state.clusters["centres"]}
    return {DEC: to_checkpoint(weights)} | ({GRAPH: graph.content} if graph else {})


def _part(arrays: Arrays, part: str) -> Arrays:
    prefix = f"{part}."
    return {name.removeprefix(prefix): a for name, a in arrays.items() if name.startswith(prefix)}
