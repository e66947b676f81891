# SPDX-License-Identifier: Apache-2.0
"""The types of EDM4hep 1.0 that we can write where the input does not define them.

The shape is that of podio's datamodel definitions, and members are in their stored order.
"""

from typing import Any

PARTICLE = "edm4hep::ReconstructedParticleCollection"
PARTICLE_ID = "edm4hep::ParticleIDCollection"
MC_PARTICLE = "edm4hep::MCParticleCollection"
TRACK = "edm4hep::TrackCollection"
CLUSTER = "edm4hep::ClusterCollection"
VERTEX = "edm4hep::VertexCollection"
REC_DQDX = "edm4hep::RecDqdxCollection"
TRACKER_HIT = "edm4hep::TrackerHit3DCollection"
CALORIMETER_HIT = "edm4hep::CalorimeterHitCollection"
HIT_LINK, TRACK_LINK, PARTICLE_LINK = (
    f"podio::LinkCollection<edm4hep::{name},edm4hep::MCParticle>"
    for name in ("CalorimeterHit", "Track", "ReconstructedParticle")
)
EVENT_HEADER = "edm4hep::EventHeaderCollection"

PRIMARY_VERTEX = 1 << 1  #: the bit in Vertex.type
STABLE, BEAM = 1, 4  #: MCParticle.generatorStatus
BACKSCATTER = 1 << 29  #: the bit in MCParticle.simulatorStatus
AT_IP, AT_FIRST_HIT, AT_LAST_HIT, AT_CALORIMETER = 1, 2, 3, 4  #: TrackState.location


def _type(members: str, vectors: str = "", many: str = "", one: str = "") -> dict[str, list[str]]:
    """From declarations that are separated by semicolons. `::` stands for `edm4hep::`."""
    lists = {
        "Members": members,
        "VectorMembers": vectors,
        "OneToManyRelations": many,
        "OneToOneRelations": one,
    }
    return {
        key: [_qualified(item.strip()) for item in text.split(";") if item]
        for key, text in lists.items()
    }


def _qualified(declaration: str) -> str:
    return f"edm4hep{declaration}" if declaration.startswith("::") else declaration


_HIT = "uint64_t cellID; int type; int quality; float time; float eDep; float eDepError"

_COMPONENTS = {
    "Vector2f": _type("float a; float b"),
    "Vector3f": _type("float x; float y; float z"),
    "Vector3d": _type("double x; double y; double z"),
    "CovMatrix3f": _type("std::array<float, 6> values"),
    "CovMatrix4f": _type("std::array<float, 10> values"),
    "CovMatrix6f": _type("std::array<float, 21> values"),
    "Quantity": _type("int type; float value; float error"),
    "TrackState": _type(
        "int location; float D0; float phi; float omega; float Z0; float tanLambda; float time;"
        "::Vector3f referencePoint; ::CovMatrix6f covMatrix"
    ),
}

_DATATYPES = {
    "EventHeader": _type(
        "uint64_t eventNumber; uint32_t runNumber; uint64_t timeStamp; double weight",
        vectors="double weights",
    ),
    "MCParticle": _type(
        "int PDG; int generatorStatus; int simulatorStatus; float charge; float time; double mass;"
        "::Vector3d vertex; ::Vector3d endpoint; ::Vector3d momentum;"
        "::Vector3d momentumAtEndpoint; int helicity",
        many="::MCParticle parents; ::MCParticle daughters",
    ),
    "CalorimeterHit": _type(
        "uint64_t cellID; float energy; float energyError; float time;::Vector3f position; int type"
    ),
    "TrackerHit3D": _type(f"{_HIT}; ::Vector3d position; ::CovMatrix3f covMatrix"),
    "TrackerHitPlane": _type(
        f"{_HIT}; ::Vector2f u; ::Vector2f v; float du; float dv; ::Vector3d position;"
        "::CovMatrix3f covMatrix"
    ),
    "Track": _type(
        "int type; float chi2; int ndf; int Nholes",
        vectors="int subdetectorHitNumbers; int subdetectorHoleNumbers; ::TrackState trackStates",
        many="::TrackerHit trackerHits; ::Track tracks",
    ),
    "RecDqdx": _type("::Quantity dQdx", one="::Track track"),
    "Cluster": _type(
        "int type; float energy; float energyError; ::Vector3f position;"
        "::CovMatrix3f positionError; float iTheta; float iPhi; ::Vector3f directionError",
        vectors="float shapeParameters; float subdetectorEnergies",
        many="::Cluster clusters; ::CalorimeterHit hits",
    ),
    "Vertex": _type(
        "uint32_t type; float chi2; int ndf; ::Vector3f position; ::CovMatrix3f covMatrix;"
        "int algorithmType",
        vectors="float parameters",
        many="::ReconstructedParticle particles",
    ),
    "ReconstructedParticle": _type(
        "int PDG; float energy; ::Vector3f momentum; ::Vector3f referencePoint; float charge;"
        "float mass; float goodnessOfPID; ::CovMatrix4f covMatrix",
        many="::Cluster clusters; ::Track tracks; ::ReconstructedParticle particles",
        one="::Vertex decayVertex",
    ),
    "ParticleID": _type(
        "int type; int PDG; int algorithmType; float likelihood",
        vectors="float parameters",
        one="::ReconstructedParticle particle",
    ),
}

DEFINITION: dict[str, Any] = {
    "schema_version": 6,
    "components": {f"edm4hep::{name}": members for name, members in _COMPONENTS.items()},
    "datatypes": {f"edm4hep::{name}": members for name, members in _DATATYPES.items()},
    "interfaces": {
        "edm4hep::TrackerHit": {
            "Types": ["edm4hep::TrackerHit3D", "edm4hep::TrackerHitPlane", "edm4hep::SenseWireHit"]
        }
    },
}
