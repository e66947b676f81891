# SPDX-License-Identifier: Apache-2.0
"""Telling which detector made a file."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import NamedTuple

import numpy as np

from k4dnnreco.detectors.description import Detector, known_detectors
from k4dnnreco.edm import Batch, Objects
from k4dnnreco.edm.collection import VALUE
from k4dnnreco.edm.helix import GEV_PER_TESLA_MM

DELPHES_TRACKS, DELPHES_PARTICLES, DELPHES_FIELD = (
    "EFlowTrack",
    "ReconstructedParticles",
    "magFieldBz",
)


class _Delphes(NamedTuple):
    """What a Delphes file, which does not name its card, shows of it."""

    field: float | None
    calorimeter_entries: tuple[np.ndarray, np.ndarray] | None  #: r and |z|; None without tracks


def geometry_name(recorded: str, compact_files: str) -> str:
    """DD4hep records the last name that it reads. For a part's, the compact file's counts."""
    is_part = any(recorded in each.signature.part_names for each in known_detectors().values())
    stem = re.search(r"([^/'\"\s]+)\.xml", compact_files)
    return stem[1] if is_part and stem else recorded


def identify(collections: Iterable[str], name: str, samples: Iterable[Batch]) -> Detector | None:
    """The shipped detector that fits, if one does.

    `name` is the one that the file records, if any. `samples` are its first events, read only as
    far as needed.
    """
    if name:
        for detector in known_detectors().values():
            if any(fnmatchcase(name, pattern) for pattern in detector.signature.names):
                return detector
    present = set(collections)
    if {DELPHES_TRACKS, DELPHES_PARTICLES} <= present:
        seen = _measure(samples)
        fits = [(_fit(seen, detector), detector) for detector in known_detectors().values()]
        best = max(fit for fit, _ in fits)
        # Two cards may share their endcaps, so that only some tracks tell them apart.
        if best > 0.5 and len(chosen := [d for fit, d in fits if fit == best]) == 1:
            return chosen[0]
    alike = [
        detector
        for detector in known_detectors().values()
        if detector.signature.collections and present.issuperset(detector.signature.collections)
    ]
    if name or not alike:
        return None
    if len(alike) > 1:
        particles = alike[0].collections.particles
        fields = (_field(batch[particles]) for batch in samples if particles in present)
        field = next(filter(None, fields), 0)
        alike = [each for each in alike if abs((each.field or 0) - field) < 0.1 * field]
    return alike[0] if alike else None


def _field(particles: Objects) -> float | None:
    """From their momenta and their tracks' curvatures."""
    states = particles.first("tracks").first("trackStates")
    bending = np.abs(np.hypot(particles["momentum.x"], particles["momentum.y"]) * states["omega"])
    bending = bending[bending > 0]
    return float(np.median(bending)) / GEV_PER_TESLA_MM if len(bending) else None


def _measure(samples: Iterable[Batch]) -> _Delphes:
    field = None
    for batch in samples:
        if DELPHES_FIELD in batch and len(stored := batch[DELPHES_FIELD]):
            field = float(stored[VALUE][0])
        particles = batch[DELPHES_PARTICLES]
        tracks = particles.first("tracks")
        if (tracked := tracks.present).any():
            if field is None:  # a native tree, whose own record of the field uproot cannot read
                field = _field(particles)
            x, y, z = tracks.last("trackerHits").xyz("position")[tracked].T
            return _Delphes(field, (np.hypot(x, y), np.abs(z)))
    return _Delphes(field, None)


def _fit(seen: _Delphes, detector: Detector) -> float:
    """The share of tracks that end on the detector's calorimeter, or 0 for another field."""
    if not (size := detector.signature.delphes_calorimeter):
        return 0.0
    if seen.field is not None and detector.field is not None:
        if abs(seen.field - detector.field) >= 0.02 * abs(detector.field):
            return 0.0
        if seen.calorimeter_entries is None:
            return 1.0
    if seen.calorimeter_entries is None:
        return 0.0
    (r, z), (radius, half_length) = seen.calorimeter_entries, size
    return float(np.mean(np.abs(np.maximum(r / radius, z / half_length) - 1) < 1e-3))
