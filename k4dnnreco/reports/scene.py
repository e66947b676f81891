# SPDX-License-Identifier: Apache-2.0
"""What the display draws of one event, as data."""

from typing import Any

import numpy as np

from k4dnnreco.algorithm import Context
from k4dnnreco.edm import PARTICLE, Batch, Objects
from k4dnnreco.edm.edm4hep import CALORIMETER_HIT
from k4dnnreco.edm.helix import OMEGA, TAN_LAMBDA, Helices, course
from k4dnnreco.edm.joining import joined
from k4dnnreco.edm.ragged import Array, owners
from k4dnnreco.errors import RecoError
from k4dnnreco.jets.identification import parameters_of, true_particles, truth_links
from k4dnnreco.jets.labels import CLASSES
from k4dnnreco.pflow.gravnet import GravNetPF
from k4dnnreco.pflow.matching import LabellingAlgorithm

STEPS = 48  #: along a track
USUAL_VOLUME = (1800.0, 2400.0)  #: the radius and half length in mm, if the detector gives none


def scene(
    batch: Batch, context: Context, flow: GravNetPF | None, truth: LabellingAlgorithm | None
) -> dict[str, Any]:
    """`batch` is one event. A colouring numbers each hit's and track's owner, or has -1."""
    flows = _flows(batch, context)
    names = [name for name, type_ in context.types.items() if type_ == CALORIMETER_HIT]
    if not (names or flows):
        raise RecoError("there is nothing to draw: the file has no EDM4hep particles or hits")
    hits = joined(batch, [batch[name] for name in names])[0].distinct()
    hits = hits.where(np.isfinite(hits.xyz("position").sum(axis=1) + hits["energy"]))
    tracks = joined(batch, [each.related("tracks") for each in flows.values()])[0].distinct()
    volume = _volume(context)
    tracks, lines = _lines(tracks, volume)
    colourings = {name: _colouring(each, hits, tracks) for name, each in flows.items()}
    if truth:
        colourings["truth"] = _true_colouring(truth, batch, hits, tracks)
    elif flows and (links := truth_links(context)) and context.roles.get("truth", "") in batch:
        linked, true = [*flows.values()][-1], batch[context.roles["truth"]]
        own, of_linked = linked.first("tracks"), true_particles(linked, batch[links]).find(true)
        of_tracks = _owners(tracks, own, of_linked)
        colourings["truth"] = _truth(true, np.full(len(hits), -1), of_tracks)
    drawn = {
        "volume": volume,
        "hits": hits.xyz("position").round(),
        "energies": hits["energy"].astype(float).round(4),
        "tracks": lines,
        "colourings": colourings,
        "jets": _jets(batch, context),
    }
    if flow:
        own, points = flow.learned_space(batch)
        drawn["space"] = {"hits": own.find(hits), "points": points.astype(float).round(3)}
    return drawn


def _flows(batch: Batch, context: Context) -> dict[str, Objects]:
    """Ours first."""
    detector = context.detector
    names = [context.roles["particles"], detector.collections.particles if detector else ""]
    names = [GravNetPF.Output.default, *names]
    return {name: batch[name] for name in names if context.types.get(name) == PARTICLE}


def _volume(context: Context) -> tuple[float, float]:
    if (detector := context.detector) is None:
        return USUAL_VOLUME
    if detector.simulation:
        return detector.simulation.tracker.face[::2]
    return detector.signature.delphes_calorimeter or USUAL_VOLUME


def _lines(tracks: Objects, volume: tuple[float, float]) -> tuple[Objects, list[Array]]:
    """To where each leaves the tracker, or for two turns."""
    helices = Helices.of(tracks).values
    sound = np.isfinite(helices[:, :8]).all(axis=1) & tracks.first("trackStates").present
    helices, (radius, half_length) = helices[sound], volume
    bending, slope = (np.abs(helices[:, column]) + 1e-9 for column in (OMEGA, TAN_LAMBDA))
    outwards = 2 * np.arcsin(np.minimum(radius * bending / 2, 1)) / bending
    reach = np.minimum(
        np.where(radius * bending < 2, outwards, 4 * np.pi / bending), half_length / slope
    )
    return tracks.where(sound), list(
        course(helices, reach[:, None] * np.linspace(0, 1, STEPS)).round()
    )


def _owners(objects: Objects, members: Objects, owner: Array) -> Array:
    found: Array = np.append(owner, -1)[objects.find(members)]
    return found


def _colouring(particles: Objects, hits: Objects, tracks: Objects) -> dict[str, Any]:
    clusters, own_tracks = particles.related("clusters"), particles.related("tracks")
    of_clusters, members = owners(clusters.offsets), clusters.related("hits")
    placed = clusters.xyz("position").any(axis=1)
    return {
        "hits": _owners(hits, members, of_clusters[owners(members.offsets)]),
        "tracks": _owners(tracks, own_tracks, owners(own_tracks.offsets)),
        "clusters": np.column_stack([clusters.xyz("position").round(), of_clusters])[placed],
        "owners": _described(particles["PDG"], particles["energy"]),
    }


def _true_colouring(
    labeller: LabellingAlgorithm, batch: Batch, hits: Objects, tracks: Objects
) -> dict[str, Any]:
    labelled = labeller.label(batch)
    return _truth(
        labelled.truth,
        _owners(hits, labelled.hits, labelled.hit_labels),
        _owners(tracks, labelled.tracks, labelled.track_labels),
    )


def _truth(truth: Objects, of_hits: Array, of_tracks: Array) -> dict[str, Any]:
    energy = np.hypot(np.linalg.norm(truth.xyz("momentum"), axis=1), truth["mass"])
    described = _described(truth["PDG"], energy)
    return {"hits": of_hits, "tracks": of_tracks, "clusters": [], "owners": described}


def _described(codes: Array, energies: Array) -> list[str]:
    pairs = zip(codes.tolist(), energies.tolist(), strict=True)
    return [f"PDG {code}, " * bool(code) + f"{energy:.2f} GeV" for code, energy in pairs]


def _jets(batch: Batch, context: Context) -> list[dict[str, Any]]:
    if (name := context.roles["jets"]) not in batch:
        return []
    jets = batch[name]
    chances = np.full((len(jets), len(CLASSES)), np.nan)
    if "JetTags" in batch:
        chances = parameters_of(jets, batch["JetTags"], range(len(CLASSES)))
    drawn = []
    for momentum, energy, own in zip(jets.xyz("momentum"), jets["energy"], chances, strict=True):
        tag = f": {list(CLASSES)[own.argmax()]} {own.max():.0%}" if np.isfinite(own).all() else ""
        if size := np.linalg.norm(momentum):
            drawn.append(
                {"direction": (momentum / size).round(4), "text": f"{energy:.0f} GeV{tag}"}
            )
    return drawn
