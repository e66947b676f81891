# SPDX-License-Identifier: Apache-2.0
"""Facts about old EDM4hep schemas: earlier names, and the order of numbered relations."""

from k4dnnreco.edm.edm4hep import (
    CALORIMETER_HIT,
    CLUSTER,
    MC_PARTICLE,
    PARTICLE,
    PARTICLE_ID,
    REC_DQDX,
    TRACK,
    TRACKER_HIT,
    VERTEX,
)

PARTICLE_REF = "edm4hep::RecoParticleRefCollection"  #: stood in for subsets in 2021
_OLD_TRACKER_HIT = "edm4hep::TrackerHitCollection"
_VERTEX_ASSOCIATION = "edm4hep::RecoParticleVertexAssociationCollection"

# Each relation with the type that it points at, in the order of the branches `Coll#N`.
_RELATIONS = {
    MC_PARTICLE: {"parents": MC_PARTICLE, "daughters": MC_PARTICLE},
    PARTICLE: {
        "clusters": CLUSTER,
        "tracks": TRACK,
        "particles": PARTICLE,
        "particleIDs": PARTICLE_ID,
        "startVertex": VERTEX,
        "particleIDUsed": PARTICLE_ID,
    },
    TRACK: {"trackerHits": _OLD_TRACKER_HIT, "tracks": TRACK},
    CLUSTER: {"clusters": CLUSTER, "hits": CALORIMETER_HIT, "particleIDs": PARTICLE_ID},
    VERTEX: {"associatedParticle": PARTICLE},
    REC_DQDX: {"track": TRACK},
    PARTICLE_REF: {"particle": PARTICLE},
    _VERTEX_ASSOCIATION: {"rec": PARTICLE, "vertex": VERTEX},
    "edm4hep::SimTrackerHitCollection": {"MCParticle": MC_PARTICLE},
    "edm4hep::CaloHitContributionCollection": {"particle": MC_PARTICLE},
    "edm4hep::SimCalorimeterHitCollection": {
        "contributions": "edm4hep::CaloHitContributionCollection"
    },
}

# The old association, its name as a link in EDM4hep 0.99, and the types of its two ends.
_LINKS = (
    ("MCRecoParticle", "RecoMCParticle", "ReconstructedParticle", "MCParticle"),
    ("MCRecoCalo", "CaloHitSimCaloHit", "CalorimeterHit", "SimCalorimeterHit"),
    ("MCRecoTracker", "TrackerHitSimTrackerHit", "TrackerHit", "SimTrackerHit"),
    ("MCRecoTrackerHitPlane", "TrackerHitSimTrackerHit", "TrackerHit", "SimTrackerHit"),
    ("MCRecoCaloParticle", "CaloHitMCParticle", "CalorimeterHit", "MCParticle"),
    ("MCRecoClusterParticle", "ClusterMCParticle", "Cluster", "MCParticle"),
    ("MCRecoTrackParticle", "TrackMCParticle", "Track", "MCParticle"),
    ("RecoParticleVertex", "VertexRecoParticle", "Vertex", "ReconstructedParticle"),
)

_TYPES = {_OLD_TRACKER_HIT: TRACKER_HIT, PARTICLE_REF: PARTICLE}
_NAMES = {
    PARTICLE: {"type": "PDG"},
    PARTICLE_ID: {"pDG": "PDG", "algorythmType": "algorithmType"},
    TRACK: {"subDetectorHitNumbers": "subdetectorHitNumbers"},
    CLUSTER: {"phi": "iPhi", "shape": "shapeParameters"},
    _VERTEX_ASSOCIATION: {"vertex": "from", "rec": "to"},
    "edm4hep::SimTrackerHitCollection": {"MCParticle": "particle", "EDep": "eDep"},
}
for _old, _link, _from, _to in _LINKS:
    _association = f"edm4hep::{_old}AssociationCollection"
    _today = f"podio::LinkCollection<edm4hep::{_from},edm4hep::{_to}>"
    _TYPES |= {_association: _today, f"edm4hep::{_link}LinkCollection": _today}
    _ends = {"rec": f"edm4hep::{_from}Collection", "sim": f"edm4hep::{_to}Collection"}
    _RELATIONS.setdefault(_association, _ends)
    _NAMES.setdefault(_association, {"rec": "from", "sim": "to"})


def numbered_relations(stored_type: str) -> dict[str, str]:
    """The relations of a type before podio 0.17, in order, each with its target's type."""
    return _RELATIONS.get(stored_type, {})


def current_type(stored_type: str) -> str:
    return _TYPES.get(stored_type, stored_type)


def current_name(stored_type: str, name: str) -> str:
    """Today's name of a column, relation or vector member."""
    if name in ("covMatrix", "positionError") and stored_type.startswith("edm4hep::"):
        return f"{name}.values"
    stem, cut, side = name.rpartition("_") if name.endswith(("_begin", "_end")) else (name, "", "")
    return _NAMES.get(stored_type, {}).get(stem, stem) + cut + side
