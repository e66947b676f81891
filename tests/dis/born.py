# SPDX-License-Identifier: Apache-2.0
"""Hand-made DIS events, built from invariants and without the project's own frames."""

from typing import NamedTuple

import numpy as np
from hypothesis import strategies as st

from k4dnnreco import DISKinematics
from k4dnnreco.algorithm import Context
from k4dnnreco.detectors import load_detector
from k4dnnreco.edm import MC_PARTICLE, PARTICLE, Batch, create
from k4dnnreco.edm.collection import VALUE
from k4dnnreco.edm.ragged import offsets_of


class Born(NamedTuple):
    """x and y are those of the hadronic vertex. ISR has left the share z of the lepton beam."""

    E0: float = 18.0
    Ep: float = 275.0
    x: float = 0.1
    y: float = 0.3
    phi: float = 1.0
    angle: float = 0.0
    z: float = 1.0

    @property
    def Q2(self):
        return 2 * self.E0 * self.Ep * (1 + np.cos(self.angle)) * self.z * self.x * self.y

    def momenta(self):
        """The lepton's and the quark's, by Sudakov's decomposition along the two beams."""
        k = self.z * self.E0 * np.array([0, 0, -1, 1])
        parton = self.x * self.Ep * np.array([np.sin(self.angle), 0, np.cos(self.angle), 1])
        slope = np.tan(self.angle / 2)  # (1, 0, -slope, slope) is orthogonal to both beams
        across = np.cos(self.phi) * np.array([1, 0, -slope, slope])
        across[1] = np.sin(self.phi)
        lepton = (1 - self.y) * k + self.y * parton + np.sqrt(self.Q2 * (1 - self.y)) * across
        return lepton[:3], (k + parton - lepton)[:3]

    def particles(self, lepton=11):
        scattered, quark = self.momenta()
        return [(*scattered, lepton, -np.sign(lepton)), (*quark, 130, 0)]

    def given(self):
        return {
            "LeptonEnergy": self.E0,
            "HadronEnergy": self.Ep,
            "CrossingAngle": self.angle,
            "Lepton": "e-",
        }


def borns(z=(1, 1), angles=(0.0, -0.025, 0.05)):
    events = st.builds(
        Born,
        st.floats(5, 30),
        st.floats(40, 920),
        st.floats(0.01, 0.7),
        st.floats(0.05, 0.9),
        st.floats(-3.1, 3.1),
        st.sampled_from(angles),
        st.floats(*z),
    )
    return events.filter(_is_measurable)


def _is_measurable(born):
    """Within the acceptance, and away from where a method is singular."""
    lepton, quark = born.momenta()
    etas = [np.arcsinh(p[2] / np.hypot(*p[:2])) for p in (lepton, quark)]
    away = abs(born.x * born.Ep / born.E0 - 1) > 0.05 and abs(etas[0]) > 0.1
    return away and max(np.abs(etas)) < 3 and born.Q2 * (1 - born.y) > 2


def collection(type_, events, names):
    rows = np.array([row for event in events for row in event], float).reshape(-1, 3 + len(names))
    columns = dict(zip(["momentum.x", "momentum.y", "momentum.z", *names], rows.T, strict=True))
    none = np.zeros(len(rows))
    columns |= {"energy": np.linalg.norm(rows[:, :3], axis=1), "PDG": columns["PDG"].astype(int)}
    columns = {"mass": none, "clusters_begin": none, "clusters_end": none} | columns
    return create(type_, offsets_of(np.array(list(map(len, events)), int)), columns)


def kinematics(events, truth=None, detector=None, **properties):
    """Each method's parameters by event, with NaN for no answer.

    A particle is (px, py, pz, PDG, charge), and a true one (px, py, pz, PDG, status, mass).
    """
    collections = {"Particles": collection(PARTICLE, events, ("PDG", "charge"))}
    if truth:
        collections["Truth"] = collection(MC_PARTICLE, truth, ("PDG", "generatorStatus", "mass"))
    return apply(Batch(len(events), collections), detector, **properties)[0]


def apply(batch, detector=None, **properties):
    types = {name: each.type for name, each in batch.collections.items()}
    roles = {"particles": "Particles", "truth": "Truth" * ("Truth" in types)}
    algorithm = DISKinematics(**properties)
    algorithm.prepare(Context(detector and load_detector(detector), types, roles))
    result = Batch(batch.n_events, {**batch.collections, **algorithm.execute(batch)})
    answers = {}
    for name, output in algorithm.outputs.items():
        if output.parameters:
            values = np.full((batch.n_events, len(output.parameters)), np.nan)
            stored = result[name].related("parameters")[VALUE]
            values[result[name].event] = stored.reshape(-1, values.shape[1])
            answers[name.removeprefix("DISKinematics")] = values
    return answers, result


def answered(answers, event=0):
    return {name for name, values in answers.items() if not np.isnan(values[event, 0])}
