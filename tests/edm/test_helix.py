# SPDX-License-Identifier: Apache-2.0
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from k4dnnreco import read
from k4dnnreco.edm import Batch, create
from k4dnnreco.edm.create import with_lists
from k4dnnreco.edm.edm4hep import TRACK
from k4dnnreco.edm.helix import D0, Helices, path_length, perigee
from k4dnnreco.edm.ragged import offsets_of

curvature = st.floats(1e-5, 3e-3) | st.floats(-3e-3, -1e-5)
near = st.floats(-20, 20)


def point(d0, phi, omega, z0, slope, s):
    """The textbook helix, at the transverse path s."""
    x = -d0 * np.sin(phi) + (np.sin(phi) - np.sin(phi - omega * s)) / omega
    y = d0 * np.cos(phi) + (np.cos(phi - omega * s) - np.cos(phi)) / omega
    return np.array([x, y, z0 + slope * s])


@given(near, st.floats(-3.1, 3.1), curvature, near, st.floats(-5, 5), st.tuples(near, near, near))
def test_perigee_is_the_nearest_point_of_a_scan(d0, phi, omega, z0, slope, vertex):
    helix = np.zeros(16)
    helix[:5] = d0, phi, omega, z0, slope
    new_d0, new_phi, new_z0 = perigee(helix, *vertex)
    found = np.add(vertex, [-new_d0 * np.sin(new_phi), new_d0 * np.cos(new_phi), new_z0])
    scan = point(d0, phi, omega, z0, slope, np.linspace(-40, 40, 80_001))
    nearest = scan[:, np.hypot(scan[0] - vertex[0], scan[1] - vertex[1]).argmin()]
    assert found == pytest.approx(nearest, abs=4e-3)


@given(curvature, st.floats(0.06, 5) | st.floats(-5, -0.06), st.floats(10, 20_000))
def test_path_length_counts_turns(omega, slope, s):
    step = point(0, 0.3, omega, 0, slope, s)
    assert path_length(omega, slope, *step) == pytest.approx(s * np.hypot(1, slope), rel=1e-6)


def test_the_convention_is_that_of_real_tracks(shared):
    """A full-simulation track's state at its first hit lies on the helix of its state at the IP."""
    (batch,) = read(shared / "public/cld_fullsim_nunuHbb_rec_jettags_1ev.edm4hep.root").batches
    tracks = batch["SiTracks_Refitted"]
    states = tracks.related("trackStates")
    hits = states.where(states["location"] == 2).xyz("referencePoint")
    helices = Helices.of(tracks).values
    missed_by = [abs(perigee(helix, *hit)[0]) for helix, hit in zip(helices, hits, strict=True)]
    assert np.median(missed_by) < 0.005
    helices[:, 2] *= -1
    wrong = [abs(perigee(helix, *hit)[0]) for helix, hit in zip(helices, hits, strict=True)]
    assert np.median(wrong) > 0.02


def test_the_state_at_the_ip_is_chosen_whatever_else_is_in_the_batch():
    def chosen(*tracks):
        locations = np.concatenate(tracks)
        members = ("phi", "omega", "Z0", "tanLambda", *(f"referencePoint.{a}" for a in "xyz"))
        states = dict.fromkeys(members, np.zeros(len(locations)))
        states |= {"location": locations, "D0": locations * 1.0}
        states["covMatrix.values"] = np.zeros((len(locations), 21))
        lists = offsets_of(np.array([len(track) for track in tracks]))
        empty = create(TRACK, np.array([0, len(tracks)]), {})
        batch = Batch(1, {"Tracks": with_lists(empty, "trackStates", "", lists, states)})
        return Helices.of(batch["Tracks"]).values[:, D0].tolist()

    assert chosen([0, 1]) == [1]
    assert chosen([0, 1], [2, 1], [3, 4]) == [1, 1, 3]
