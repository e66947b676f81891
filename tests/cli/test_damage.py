# SPDX-License-Identifier: Apache-2.0
"""Damaged input gives one error and no output, or else the output of sound input."""

import json
import os
from contextlib import suppress

import numpy as np
import onnx
import pytest
import uproot

from k4dnnreco import DISKinematics, GravNetPF, JetClustering, ParTTagger, RecoError, read
from k4dnnreco.detectors import load_detector
from k4dnnreco.edm.collection import COLLECTION_ID, INDEX
from k4dnnreco.models.model import SHIPPED

from helpers import ATHENA, DEMO, ILD, NATIVE, REPOSITORY, edited

FILES = int(os.environ.get("K4DNNRECO_DAMAGED_FILES", "16"))
#: Each input, with a collection that reco.py makes of it.
RESULTS = {DEMO: "JetTags", NATIVE: "JetTags", ATHENA: "DISKinematicsDNN", ILD: "GravNetPFOs"}
MODELS = {
    "idea_jets": (ParTTagger, DEMO),
    "athena_dis": (DISKinematics, ATHENA),
    "ild_pflow": (GravNetPF, ILD),
}


def damaged(content, seed):
    """Cut short, or with a flipped bit, zeros or noise. A third hit the keys at either end."""
    rng, content = np.random.default_rng(seed), bytearray(content)
    near_end = int(len(content) ** rng.random()) * rng.choice([1, -1]) % len(content)
    place = near_end if rng.random() < 1 / 3 else rng.integers(len(content))
    size = min(int(4096 ** rng.random()), len(content) - place)
    match rng.integers(4):
        case 0:
            del content[place:]
        case 1:
            content[place] ^= 1 << rng.integers(8)
        case 2:
            content[place : place + size] = bytes(size)
        case 3:
            content[place : place + size] = rng.bytes(size)
    return content


def hits_plain_numbers(sound, changed):
    """ROOT keeps no checksum of a basket that it could not compress."""
    places = np.flatnonzero(np.fromfile(sound, "u1") != np.fromfile(changed, "u1"))
    with uproot.open(sound) as file:
        branches = file["events" if "events" in file else "Delphes"].values()
        keys = [each.basket_key(i) for each in branches for i in range(each.num_baskets)]
    plain = [(k.data_cursor.index, k.fObjlen) for k in keys if not k.is_compressed]
    return any(((places >= start) & (places < start + size)).any() for start, size in plain)


def reconstructed(events, **properties):
    if events.detector.name == "ATHENA":
        return events.apply(DISKinematics(**properties))
    if events.detector.name == "ILD":
        return events.apply(GravNetPF(**properties))
    return events.apply(JetClustering(), ParTTagger(**properties))


@pytest.fixture(scope="module")
def expected():
    made = {path: reconstructed(read(path)) for path in RESULTS}
    return {path: made[path].arrays(name).to_list() for path, name in RESULTS.items()}


@pytest.mark.parametrize("seed", range(FILES))
def test_a_damaged_file(reco, output, tmp_path, expected, seed):
    sample = list(RESULTS)[seed % len(RESULTS)]
    (path := tmp_path / "input.root").write_bytes(damaged(sample.read_bytes(), seed))
    result = reco(inputs=[path], check=False)
    if result.code:
        result.assert_refused()
        assert not list(output.parent.iterdir())
    elif (found := read(output).arrays(RESULTS[sample]).to_list()) != expected[sample]:
        assert len(found) == len(expected[sample]) and hits_plain_numbers(sample, path)


@pytest.mark.parametrize("name", MODELS)
def test_damaged_weights_are_refused(name, tmp_path):
    content, events = (SHIPPED / f"{name}.onnx").read_bytes(), read(MODELS[name][1], n=1)
    for place in np.random.default_rng(0).integers(content.rindex(b"format_version") - 20, size=6):
        flipped = content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :]
        for each in (flipped, content[:place]):
            (path := tmp_path / "model.onnx").write_bytes(each)
            with pytest.raises(RecoError, match=r"model\.onnx"):
                reconstructed(events, Model=path)


@pytest.mark.parametrize("name", MODELS)
def test_a_card_with_a_wrong_value_is_refused_unless_the_key_only_describes(name, tmp_path):
    model, events = onnx.load(SHIPPED / f"{name}.onnx"), read(MODELS[name][1], n=1)
    card, accepted = json.loads(model.metadata_props[0].value), set()
    for key in card:
        for value in (None, [[]]):
            model.metadata_props[0].value = json.dumps(card | {key: value})
            onnx.save(model, path := tmp_path / "model.onnx")
            with suppress(RecoError):
                reconstructed(events, Model=path)
                accepted.add(key)
    describing = {"version", "commit", "samples", "ntuples", "training", "validation"}
    assert accepted <= {*describing, "started_from"}


@pytest.mark.parametrize("member", [INDEX, COLLECTION_ID])
@pytest.mark.parametrize("value", [10**6, 2**31 - 1])
def test_particles_whose_tracks_point_nowhere_stop_the_tagger(member, value):
    def spoil(column):
        column[5] = value
        return column

    events = edited(read(DEMO), "ReconstructedParticles", "tracks", **{member: spoil})
    with pytest.raises(RecoError, match="lacks the tracks"):
        reconstructed(events)


@pytest.mark.parametrize("member", ["tracks_begin", "tracks_end", "clusters_end", "particles_end"])
def test_relations_that_reach_beyond_their_event_are_damage(member):
    events = edited(read(DEMO), "ReconstructedParticles", **{member: lambda cut: cut + 10**6})
    with pytest.raises(RecoError, match="damaged"):
        reconstructed(events)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("line_end", ["\r\n", "\r", " \t\n\n"])
def test_a_detector_file_as_other_editors_save_it(tmp_path, encoding, line_end):
    text = (REPOSITORY / "k4dnnreco/detectors/ild.toml").read_text()
    (path := tmp_path / "my detector é.toml").write_text(text, encoding, newline="")
    path.write_bytes(path.read_bytes().replace(b"\n", line_end.encode()))
    assert load_detector(str(path)) == load_detector("ILD")
