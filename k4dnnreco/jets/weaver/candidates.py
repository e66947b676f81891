# SPDX-License-Identifier: Apache-2.0
"""The variables that FCCAnalyses, k4MLJetTagger and LCFIPlus have in common.

All three bend a track by GeV / m where their lengths are in mm. Models were trained that way, so
these variables repeat it. Ours, in jets/features.py, do not.
"""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from k4dnnreco.edm import Objects
from k4dnnreco.edm.ragged import Array, owners

NONE = -9.0  #: of a particle without a track
BENDING = 0.299792458
#: In their stored order.
COVARIANCES = (
    *("dxydxy", "dphidxy", "dphidphi", "dxyc", "phic", "dptdpt", "dxydz", "phidz", "cdz", "dzdz"),
    *("dxyctgtheta", "phictgtheta", "cctgtheta", "dlambdadz", "detadeta"),
)
_NO_COVARIANCE = np.zeros(21, np.float32)


class Variable(NamedTuple):
    value: Callable[[Any], Array]  #: of the Candidates
    needs: tuple[str, ...] = ()  #: sources, or names of ParticleID parameters


class Perigee(NamedTuple):
    d0: Array
    z0: Array
    phi: Array

    @property
    def point(self) -> Array:
        return np.column_stack([-self.d0 * np.sin(self.phi), self.d0 * np.cos(self.phi), self.z0])


class Candidates:
    """The particles of some jets, as one program sees them. `sources` are the file's."""

    variables: ClassVar[dict[str, Variable]]
    neutral_significance: ClassVar[float] = NONE
    bad_significance: ClassVar[float] = NONE  #: of a track without a positive variance
    field: ClassVar[float] = 0.0  #: tesla, or 0 for the detector's

    def __init__(self, jets: Objects, particles: Objects, sources: Mapping[str, Any]) -> None:
        self.jets, self.particles, self.sources = jets, particles, sources
        self.batch, self.jet = particles.batch, owners(particles.offsets)
        self.momentum, self.energy = particles.xyz("momentum"), particles["energy"].astype(float)
        self.tracks = particles.first("tracks")
        self.has_track = self.tracks.present

    @staticmethod
    def list_of(variable: str) -> str:
        """The list of particles that a variable describes."""
        return "all"

    @staticmethod
    def members(particles: Objects, list_: str) -> Objects:
        return particles

    @cached_property
    def jet_p4(self) -> Array:
        """That of each particle's jet."""
        return np.column_stack([self.jets.xyz("momentum"), self.jets["energy"]])[self.jet]

    @cached_property
    def vertex(self) -> Array:
        """Each particle's primary vertex: the file's first, or the origin."""
        positions = np.zeros((self.batch.n_events, 3))
        if (name := self.sources.get("vertex")) and name in self.batch:
            vertices = self.batch[name]
            positions[vertices.event[::-1]] = vertices.xyz("position")[::-1]
        return positions[self.particles.event]

    @cached_property
    def states(self) -> Objects:
        return self.tracks.first("trackStates")

    @cached_property
    def covariances(self) -> Array:
        stored = self.states.get("covMatrix.values", _NO_COVARIANCE)
        return np.where(self.has_track[:, None], stored[:, : len(COVARIANCES)], NONE)

    @cached_property
    def stored(self) -> Perigee:
        return Perigee(*(self.states[name].astype(float) for name in ("D0", "Z0", "phi")))

    @cached_property
    def shifted(self) -> Perigee:
        """At the primary vertex."""
        (x, y, z), (px, py, pz) = (self.stored.point - self.vertex).T, self.momentum.T
        field = self.field or self.sources["field"]
        a, pt = -self.particles["charge"] * (field * BENDING), np.hypot(px, py)
        r2, cross = x**2 + y**2, x * py - y * px
        squared = pt**2 - 2 * a * cross + a**2 * r2
        t, curvature = np.sqrt(squared), a / (2 * pt)
        d0 = np.where(pt < 10, (t - pt) / a, (a * r2 - 2 * cross) / (t + pt))
        sine = curvature * np.sqrt(np.maximum(r2 - d0**2, 0) / (1 + 2 * curvature * d0))
        path = np.arcsin(self.limited(sine)) / curvature
        z0 = z - np.where(x * px + y * py > 0, 1, -1) * path * pz / pt
        return Perigee(np.where(squared > 0, d0, NONE), z0, np.arctan2(py - a * x, px + a * y))

    def limited(self, sine: Array) -> Array:
        return np.clip(sine, -1, 1)

    @property
    def for_signs(self) -> Perigee:
        return self.shifted

    @cached_property
    def angles(self) -> tuple[Array, Array]:
        """Theta and phi in the frame that turns the jet to the z axis."""
        (theta, phi), (px, py, pz) = polar(self.jet_p4), self.momentum.T
        along, y = px * np.cos(phi) + py * np.sin(phi), py * np.cos(phi) - px * np.sin(phi)
        x, z = (
            along * np.cos(theta) - pz * np.sin(theta),
            along * np.sin(theta) + pz * np.cos(theta),
        )
        return polar(np.column_stack([x, y, z]))

    @cached_property
    def impacts(self) -> dict[str, Array]:
        """The signed distances from the vertex and from the jet, and their significances."""
        point, jet = self.for_signs.point, self.jet_p4[:, :3]
        normal = np.cross(self.momentum, jet)
        normal /= np.maximum(np.linalg.norm(normal, axis=1, keepdims=True), 1e-300)
        flat = self.covariances[:, COVARIANCES.index("dxydxy")]
        whole = flat + self.covariances[:, COVARIANCES.index("dzdz")]
        distances = {
            "Sip2d": (np.copysign(self.for_signs.d0, (point * jet)[:, :2].sum(1)), flat),
            "Sip3d": (np.copysign(np.linalg.norm(point, axis=1), (point * jet).sum(1)), whole),
            "JetDist": ((normal * point).sum(1), whole),
        }
        impacts = {}
        for name, (value, variance) in distances.items():
            significance = np.where(variance > 0, value / np.sqrt(variance), self.bad_significance)
            impacts[f"{name}Val"] = self.of_tracks(value)
            impacts[f"{name}Sig"] = self.of_tracks(significance, self.neutral_significance)
        return impacts

    def of_tracks(self, values: Array, otherwise: float = NONE) -> Array:
        return np.where(self.has_track, values, otherwise)

    def dqdx(self) -> Array:
        measurements = self.batch[self.sources["dndx"]]
        values: Array = np.append(measurements["dQdx.value"], 0)
        return values[self.tracks.find(measurements.first("track"))]


def polar(vectors: Array) -> tuple[Array, Array]:
    x, y, z = vectors[:, :3].T
    return np.arctan2(np.hypot(x, y), z), np.arctan2(y, x)


def constant(value: float) -> Variable:
    return Variable(lambda c: np.full(len(c.particles), value))


def covariance(place: int) -> Variable:
    return Variable(lambda c: c.covariances[:, place])


def impact(name: str, needs: tuple[str, ...]) -> Variable:
    return Variable(lambda c: c.impacts[name], ("tracks", *needs))


KINEMATIC = {
    "mask": constant(1),
    "e": Variable(lambda c: c.energy),
    "erel_log": Variable(lambda c: np.log10(c.energy / c.jet_p4[:, 3])),
    "thetarel": Variable(lambda c: c.angles[0]),
    "phirel": Variable(lambda c: c.angles[1]),
    "charge": Variable(lambda c: c.particles["charge"]),
    "type": Variable(lambda c: c.particles["PDG"]),
}
IMPACTS = tuple(
    f"{name}{kind}" for name in ("Sip2d", "Sip3d", "JetDist") for kind in ("Val", "Sig")
)


def of_track(*vertex: str) -> dict[str, Variable]:
    """`vertex` is the source that the primary vertex needs, if any."""
    return {
        **{name: covariance(place) for place, name in enumerate(COVARIANCES)},
        **{f"btag{name}": impact(name, vertex) for name in IMPACTS},
        "dxy": Variable(lambda c: c.of_tracks(c.shifted.d0), ("tracks", *vertex)),
        "dz": Variable(lambda c: c.of_tracks(c.shifted.z0), ("tracks", *vertex)),
    }


def prefixed(prefix: str, variables: Mapping[str, Variable]) -> dict[str, Variable]:
    return {prefix + name: variable for name, variable in variables.items()}
