# SPDX-License-Identifier: Apache-2.0
"""Native Delphes trees as the EDM4hep collections that k4SimDelphes makes of them.

Its conventions hold here too: times are in seconds, dN/dx is per metre, a track has one state of
location 0, and its three hits are its origin, its first measurement and its calorimeter entry.
"""

from collections.abc import Callable, Mapping
from functools import cached_property, partial
from weakref import WeakKeyDictionary

import awkward as ak
import numpy as np

from k4dnnreco.edm import edm4hep
from k4dnnreco.edm.batch import Batch, Objects
from k4dnnreco.edm.collection import REFERENCES, Collection, Lazy
from k4dnnreco.edm.create import create, subset, with_lists
from k4dnnreco.edm.particles import ELECTRON_MASS, MUON_MASS, PION_MASS
from k4dnnreco.edm.ragged import Array, lengths, offsets_of, owners, ranges
from k4dnnreco.io.rootfile import RootFile, Tree
from k4dnnreco.io.source import Source

PARTICLES, TRACKS = "ReconstructedParticles", "EFlowTrack"
TOWERS = ("EFlowPhoton", "EFlowNeutralHadron")
ALL_TOWERS = "Tower"  #: before energy flow; k4SimDelphes does not store them
LINKS = "RecoMCLink"  #: of the charged particles
LEPTONS = {"Electron": ELECTRON_MASS, "Muon": MUON_MASS}

# The helix parameters in EDM4hep's order, and the factor that turns each into EDM4hep's.
_HELIX = {"D0": 1.0, "Phi": 1.0, "C": -2.0, "DZ": 1.0, "CtgTheta": 1.0}
_HITS = (
    ("X", "Y", "Z", "T"),
    ("XFirstHit", "YFirstHit", "ZFirstHit", ""),
    ("XOuter", "YOuter", "ZOuter", "TOuter"),
)


class DelphesSource(Source):
    events: Tree

    def __init__(self, file: RootFile) -> None:
        super().__init__(file, file.table("Delphes"))
        self._read: WeakKeyDictionary[Batch, dict[str, Collection]] = WeakKeyDictionary()

    @property
    def format(self) -> str:
        return "native Delphes tree"

    @cached_property
    def _makers(self) -> dict[str, tuple[str, Callable[["_Converter"], Collection]]]:
        branches, c = self.events.types, _Converter
        makers: dict[str, tuple[str, Callable[[_Converter], Collection]]] = {}
        if "Event" in branches:
            makers["EventHeader"] = (edm4hep.EVENT_HEADER, c.header)
        if "Particle" in branches:
            makers["Particle"] = (edm4hep.MC_PARTICLE, c.truth)
        if not all(name in branches for name in (TRACKS, *TOWERS)):
            return makers
        makers |= {
            PARTICLES: (edm4hep.PARTICLE, c.particles),
            TRACKS: (edm4hep.TRACK, c.tracks),
            f"{TRACKS}_dNdx": (edm4hep.REC_DQDX, c.dndx),
            "TrackerHits": (edm4hep.TRACKER_HIT, c.tracker_hits),
            "CalorimeterHits": (edm4hep.CALORIMETER_HIT, c.calorimeter_hits),
        }
        if "Particle" in branches:
            makers[LINKS] = (edm4hep.PARTICLE_LINK, c.links)
        for name, kind in branches.items():
            if name in TOWERS:
                makers[name] = (edm4hep.CLUSTER, partial(c.clusters, name=name))
            elif name == ALL_TOWERS:
                makers[name] = (edm4hep.CLUSTER, c.towers)
            elif name in LEPTONS:
                makers[name] = (edm4hep.PARTICLE, partial(c.leptons, name=name))
            elif kind == "Jet" and "Gen" not in name:
                makers[name] = (edm4hep.PARTICLE, partial(c.jets, name=name))
        return makers

    @cached_property
    def types(self) -> Mapping[str, str]:
        return {name: type_ for name, (type_, _) in self._makers.items()}

    @property
    def on_request(self) -> set[str]:
        jets = {name for name, kind in self.events.types.items() if kind == "Jet"}
        return jets | {ALL_TOWERS, LINKS}

    def collection(self, name: str, start: int, stop: int, batch: Batch) -> Collection:
        branches = self._read.setdefault(batch, {})
        return self._makers[name][1](_Converter(self.events, start, stop, batch, branches))


class _Converter:
    """Makes the collections of one range of events. `branches` keeps what was read of them."""

    def __init__(
        self, tree: Tree, start: int, stop: int, batch: Batch, branches: dict[str, Collection]
    ) -> None:
        self.tree, self.start, self.stop = tree, start, stop
        self.batch, self.branches = batch, branches

    def header(self) -> Collection:
        columns = {
            "eventNumber": self.leaf("Event", "Number"),
            "weight": self.leaf("Event", "Weight"),
        }
        return create(edm4hep.EVENT_HEADER, self.branch("Event").offsets, columns)

    def truth(self) -> Collection:
        leaves = {"PDG": "PID", "generatorStatus": "Status", "charge": "Charge", "mass": "Mass"}
        leaves |= {"time": "T"} | {f"vertex.{axis}": axis.upper() for axis in "xyz"}
        leaves |= {f"momentum.{axis}": f"P{axis}" for axis in "xyz"}
        columns = {name: partial(self.leaf, "Particle", leaf) for name, leaf in leaves.items()}
        offsets = self.branch("Particle").offsets
        own = self.batch.listed("Particle", self.branch("Particle"))
        family = create(
            edm4hep.MC_PARTICLE,
            offsets,
            {},
            many={"parents": self.relatives(own, "M"), "daughters": self.relatives(own, "D")},
        )
        cuts = {name: partial(family.columns.__getitem__, name) for name in family.columns}
        return Collection(family.type, offsets, Lazy(columns | cuts), family.children)

    def relatives(self, own: Objects, letter: str) -> Objects:
        """Two indices in rising order are a range. Otherwise each that is set is one particle."""
        first, second = (self.leaf("Particle", f"{letter}{n}").astype(np.int64) for n in (1, 2))
        counts = np.where(second >= first, second - first + 1, 1 + (second >= 0)) * (first >= 0)
        lists, index = offsets_of(counts), ranges(first, counts)
        pair = (second < first) & (counts == 2)
        index[lists[1:][pair] - 1] = second[pair]
        event = own.event.repeat(counts)
        stored = index < lengths(own.offsets)[event]
        return own.take((own.offsets[event] + index)[stored], offsets_of(stored)[lists])

    def tracks(self) -> Collection:
        offsets = self.branch(TRACKS).offsets
        each = np.arange(offsets[-1] + 1)
        hits = self.batch["TrackerHits"]
        tracks = create(
            edm4hep.TRACK,
            offsets,
            {},
            many={"trackerHits": hits.take(np.arange(len(hits)), 3 * each)},
        )
        zeros = np.zeros(offsets[-1], np.float32)
        states = {f"referencePoint.{axis}": zeros for axis in "xyz"}
        states |= {"location": zeros.astype(np.int32), "covMatrix.values": self.covariance()}
        names = ("D0", "phi", "omega", "Z0", "tanLambda")
        for name, (leaf, factor) in zip(names, _HELIX.items(), strict=True):
            states[name] = self.leaf(TRACKS, leaf) * factor
        return with_lists(tracks, "trackStates", "", each, states)

    def covariance(self) -> Array:
        """Delphes stores standard deviations on the diagonal, and covariances off it."""
        covariance = np.zeros((len(self.branch(TRACKS)), 21), np.float32)
        parameters = list(_HELIX.items())
        for place, (i, j) in enumerate(zip(*np.tril_indices(5), strict=True)):
            (row, row_factor), (column, column_factor) = parameters[i], parameters[j]
            leaf = self.leaf(TRACKS, f"Error{row}" if i == j else f"Error{column}{row}")
            covariance[:, place] = (leaf**2 if i == j else leaf) * row_factor * column_factor
        return covariance

    def tracker_hits(self) -> Collection:
        def column(axis: int) -> Array:
            return np.stack([self.leaf(TRACKS, hit[axis]) for hit in _HITS], axis=1).ravel()

        names = ("position.x", "position.y", "position.z", "time")
        columns = Lazy({name: partial(column, axis) for axis, name in enumerate(names)})
        return Collection(edm4hep.TRACKER_HIT, 3 * self.branch(TRACKS).offsets, columns)

    def dndx(self) -> Collection:
        tracks = self.batch[TRACKS]
        columns = {"dQdx.value": self.leaf(TRACKS, "dNdx")}
        return create(edm4hep.REC_DQDX, tracks.offsets, columns, one={"track": tracks})

    def calorimeter_hits(self) -> Collection:
        leaves = {"position.x": "X", "position.y": "Y", "position.z": "Z", "time": "T"}
        columns = {
            name: self.merged(TOWERS, [self.leaf(tower, leaf) for tower in TOWERS])
            for name, leaf in leaves.items()
        }
        columns["energy"] = np.zeros_like(columns["time"])  # as k4SimDelphes leaves it
        return create(edm4hep.CALORIMETER_HIT, self.places(TOWERS)[0], columns)

    def clusters(self, name: str) -> Collection:
        places = self.places(TOWERS)[1][name]
        hits = self.batch["CalorimeterHits"].take(places, np.arange(len(places) + 1))
        columns = {f"position.{axis}": np.zeros(len(places), np.float32) for axis in "xyz"}
        columns["energy"] = self.leaf(name, "E")
        return create(edm4hep.CLUSTER, self.branch(name).offsets, columns, many={"hits": hits})

    def towers(self) -> Collection:
        """Clusters whose subdetector energies are the ECAL's and the HCAL's."""
        eta, phi, x, y, z = (self.leaf(ALL_TOWERS, n) for n in ("Eta", "Phi", "X", "Y", "Z"))
        # Delphes before 3.5 stores no position, so its towers get their direction alone.
        radius = np.maximum(np.sqrt(x**2 + y**2 + z**2), 1) / np.cosh(eta)
        position = (radius * np.cos(phi), radius * np.sin(phi), radius * np.sinh(eta))
        columns = {f"position.{axis}": part for axis, part in zip("xyz", position, strict=True)}
        columns["energy"] = self.leaf(ALL_TOWERS, "E")
        shares = np.stack([self.leaf(ALL_TOWERS, name) for name in ("Eem", "Ehad")], axis=1)
        offsets = self.branch(ALL_TOWERS).offsets
        return create(edm4hep.CLUSTER, offsets, columns, vectors={"subdetectorEnergies": shares})

    def particles(self) -> Collection:
        """Tracks, then photons, then neutral hadrons. Neither the true species nor mass is read."""
        sources = (TRACKS, *TOWERS)
        offsets, places = self.places(sources)
        pieces = [self.charged(), *map(self.neutral, TOWERS)]
        columns = {name: self.merged(sources, [p[name] for p in pieces]) for name in pieces[0]}
        particles = create(edm4hep.PARTICLE, offsets, columns)
        for relation, names in (("tracks", (TRACKS,)), ("clusters", TOWERS), ("particles", ())):
            counts = np.zeros(offsets[-1], np.int64)
            for name in names:
                counts[places[name]] = 1
            references = [self.batch[name].references() for name in names or (TRACKS,)]
            items = {
                key: self.merged(names, [r[key] for r in references]) if names else values[:0]
                for key, values in references[0].items()
            }
            particles = with_lists(particles, relation, REFERENCES, offsets_of(counts), items)
        return particles

    def charged(self) -> dict[str, Array]:
        mass = np.full(len(self.branch(TRACKS)), PION_MASS)
        for name, lepton_mass in LEPTONS.items():
            if name in self.tree.types:
                mass[self.lepton_tracks(name)] = lepton_mass
        momentum = self.momentum(TRACKS, "PT")
        energy = np.sqrt(sum(part**2 for part in momentum.values()) + mass**2)
        columns = momentum | {"energy": energy, "mass": mass, "charge": self.leaf(TRACKS, "Charge")}
        return _single(columns) | {"PDG": np.zeros(len(mass), np.int32)}

    def neutral(self, name: str) -> dict[str, Array]:
        momentum, energy = self.momentum(name, "ET"), self.leaf(name, "E").astype(np.float64)
        squared = energy**2 - sum(part**2 for part in momentum.values())
        mass = np.sign(squared) * np.sqrt(np.abs(squared))
        columns = momentum | {"energy": energy, "mass": mass, "charge": np.zeros(len(mass))}
        return _single(columns) | {
            "PDG": np.where(self.leaf(name, "Ehad") > 0, 130, 22).astype("i4")
        }

    def leptons(self, name: str) -> Collection:
        tracks = self.lepton_tracks(name)
        chosen = np.zeros(len(self.batch[PARTICLES]), bool)
        chosen[self.places((TRACKS, *TOWERS))[1][TRACKS][tracks]] = True
        return subset(edm4hep.PARTICLE, self.batch[PARTICLES].where(chosen))

    def lepton_tracks(self, name: str) -> Array:
        """The tracks of the leptons, found by their momentum since the only pointer is to truth."""

        def keys(branch: str) -> Array:
            event = owners(self.branch(branch).offsets)
            return _keys(
                event, self.leaf(branch, "PT").view("u4") ^ self.leaf(branch, "Phi").view("u4")
            )

        return np.flatnonzero(np.isin(keys(TRACKS), keys(name)))

    def links(self) -> Collection:
        truth, offsets = self.batch["Particle"], self.branch(TRACKS).offsets
        stored = ak.flatten(self.tree.objects(TRACKS, "Particle", self.start, self.stop)["ref"])
        wanted = _keys(owners(offsets), ak.to_numpy(stored) & 0xFFFFFF)
        places = _found(wanted, _keys(truth.event, self.leaf("Particle", "fUniqueID") & 0xFFFFFF))
        charged = self.batch[PARTICLES].take(self.places((TRACKS, *TOWERS))[1][TRACKS], offsets)
        one = {"from": charged, "to": truth.take(places, offsets)}
        return create(edm4hep.PARTICLE_LINK, offsets, {"weight": np.ones(len(places))}, one=one)

    def jets(self, name: str) -> Collection:
        """Jets point at their constituents by ROOT's unique ID, of which 24 bits count."""
        sources, particles = (TRACKS, *TOWERS), self.batch[PARTICLES]
        unique_ids = self.merged(sources, [self.leaf(source, "fUniqueID") for source in sources])
        known = _keys(particles.event, unique_ids & 0xFFFFFF)
        offsets = self.branch(name).offsets
        lists = ak.flatten(self.tree.objects(name, "Constituents", self.start, self.stop)["refs"])
        counts = ak.to_numpy(ak.num(lists)).astype(np.int64)
        references = ak.to_numpy(ak.flatten(lists)).astype(np.int64) & 0xFFFFFF
        places = _found(_keys(owners(offsets).repeat(counts), references), known)

        momentum, mass = self.momentum(name, "PT"), self.leaf(name, "Mass")
        energy = np.sqrt(sum(part**2 for part in momentum.values()) + mass**2)
        columns = momentum | {"energy": energy, "mass": mass, "charge": self.leaf(name, "Charge")}
        constituents = particles.take(places, offsets_of(counts))
        return create(edm4hep.PARTICLE, offsets, _single(columns), many={"particles": constituents})

    def momentum(self, branch: str, transverse: str) -> dict[str, Array]:
        pt, eta, phi = (self.leaf(branch, n).astype(np.float64) for n in (transverse, "Eta", "Phi"))
        with np.errstate(over="ignore", invalid="ignore"):
            parts = (pt * np.cos(phi), pt * np.sin(phi), pt * np.sinh(eta))
        return {f"momentum.{axis}": part for axis, part in zip("xyz", parts, strict=True)}

    def places(self, names: tuple[str, ...]) -> tuple[Array, dict[str, Array]]:
        """The offsets of branches that follow one another in each event, and their rows in it."""
        offsets = np.sum([self.branch(name).offsets for name in names], axis=0)
        begin, places = offsets[:-1], {}
        for name in names:
            counts = lengths(self.branch(name).offsets)
            places[name], begin = ranges(begin, counts), begin + counts
        return offsets, places

    def merged(self, names: tuple[str, ...], pieces: list[Array]) -> Array:
        offsets, places = self.places(names)
        values = np.empty(offsets[-1], pieces[0].dtype)
        for name, piece in zip(names, pieces, strict=True):
            values[places[name]] = piece
        return values

    def branch(self, name: str) -> Collection:
        if name not in self.branches:
            self.branches[name] = Collection("", *self.tree.read(name, self.start, self.stop))
        return self.branches[name]

    def leaf(self, branch: str, name: str) -> Array:
        """A leaf, or zeros if this version of Delphes has none of that name."""
        columns = self.branch(branch).columns
        return columns[name] if name in columns else np.zeros(len(self.branch(branch)), np.float32)


def _keys(event: Array, values: Array) -> Array:
    keys: Array = (event.astype(np.int64) << 32) | values.astype(np.int64)
    return keys


def _found(wanted: Array, known: Array) -> Array:
    """The place of each among `known`, or -1."""
    order = np.append(np.argsort(known), -1)
    places = order[np.searchsorted(known, wanted, sorter=order[:-1])]
    return np.where(np.append(known, -1)[places] == wanted, places, -1)


def _single(columns: Mapping[str, Array]) -> dict[str, Array]:
    return {name: values.astype(np.float32) for name, values in columns.items()}
