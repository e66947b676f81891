# SPDX-License-Identifier: Apache-2.0
"""Files, comparisons and small hand-made events for the tests."""

import json
import os
import subprocess
import sys
from ctypes.util import find_library
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import awkward as ak
import numpy as np
import pytest
import uproot

from k4dnnreco.cli.demo import SAMPLES
from k4dnnreco.edm import PARTICLE, Batch, create
from k4dnnreco.edm.ragged import offsets_of

TESTS = Path(__file__).parent
REPOSITORY = TESTS.parent
SHARED = REPOSITORY.parent / "shared" / "data"
NATIVE = TESTS / "data" / "nunuHbb.delphes.root"
EPIC = TESTS / "data" / "epic_dis.delphes.root"
ILD, DEMO, ATHENA = SAMPLES.values()
EICRECON = "public/epic_electron_gun_reco_2026_5ev.edm4eic.root"
CLD = "public/cld_fullsim_nunuHbb_rec_jettags_1ev.edm4hep.root"
CLIC = "public/clic_fullsim_gamma10GeV_rec_legacy_3ev.edm4hep.root"
WINTER = "public/idea_delphes_winter2023_mumuH_100ev.edm4hep.root"
FLAVOURS = ["b", "c", "s", "u", "d", "g", "tau"]


def needs(available, what):
    """Skip without a part of the Key4hep stack, except under ctest, where that hides a fault."""
    missing = not available and "K4DNNRECO_REQUIRE_STACK" not in os.environ
    return pytest.mark.skipif(missing, reason=f"needs {what}")


needs_eic = pytest.mark.skipif(not find_library("edm4eic"), reason="needs EDM4eic")
needs_podio = needs(find_spec("podio") and find_spec("edm4hep"), "podio and EDM4hep")


def podio_dump(path):
    """What the real podio finds in a file; see podio_dump.py."""
    result = subprocess.run(
        [sys.executable, TESTS / "podio_dump.py", path], capture_output=True, text=True, check=False
    )
    assert result.returncode == 0, result.stderr[-2000:]
    return json.loads(result.stdout.splitlines()[-1])


def raw(path, table="events"):
    """Every leaf of a table as uproot alone reads it."""
    with uproot.open(path) as file:
        events = file[table]
        if isinstance(events, uproot.TTree):
            leaves = [leaf for leaf in events.itervalues() if not leaf.branches]
            return {leaf.name: leaf.array() for leaf in leaves}
        arrays = events.arrays()
        return {name: arrays[name] for name in arrays.fields}


def assert_contains(output, expected, entries=slice(None)):
    for name, values in expected.items():
        # By their text, so that NaN equals NaN.
        assert repr(output[name].to_list()) == repr(values[entries].to_list()), name


def scores(events, name="JetTags"):
    tags = ak.flatten(events.arrays(name))
    return np.stack([tags[flavour].to_numpy() for flavour in FLAVOURS], axis=1)


def edited(events, name, child=None, **changes):
    """`events` with columns changed by functions. In their names, `__` stands for a dot."""
    (batch,) = events.batches
    owner = batch.collections[name]
    target = owner.children[child] if child else owner
    columns = dict(target.columns)
    for key, change in changes.items():
        member = key.replace("__", ".")
        columns[member] = change(columns[member].copy()).astype(columns[member].dtype)
    target = replace(target, columns=columns)
    new = replace(owner, children={**owner.children, child: target}) if child else target
    return replace(events, batches=[Batch(batch.n_events, {**batch.collections, name: new})])


def particles(events):
    """A batch from a list of events, each a list of (px, py, pz, PDG). All are massless."""
    rows = np.array([row for event in events for row in event], float).reshape(-1, 4)
    columns = {f"momentum.{axis}": rows[:, i] for i, axis in enumerate("xyz")}
    columns |= {
        "energy": np.linalg.norm(rows[:, :3], axis=1),
        "PDG": rows[:, 3].astype(int),
        "charge": np.isin(np.abs(rows[:, 3]), (11, 13, 211)) * 1.0,
        "mass": np.zeros(len(rows)),
    }
    offsets = offsets_of(np.array([len(event) for event in events], int))
    return Batch(len(events), {"Particles": create(PARTICLE, offsets, columns)})


def damaged_demo(folder, member="momentum.x"):
    """The demo sample with zeros in the middle of a basket that every job reads."""
    content = bytearray(DEMO.read_bytes())
    basket = uproot.open(DEMO)[f"events/ReconstructedParticles/ReconstructedParticles.{member}"]
    start = int(basket.member("fBasketSeek")[0]) + 200
    content[start : start + 50] = bytes(50)
    (path := folder / "input.root").write_bytes(content)
    return path


def with_collection(events, name, collection, parameters=()):
    (batch,) = events.batches
    context = events.context.copy()
    context.types[name] = collection.type
    context.metadata[f"{name}__ParameterNames"] = list(parameters)
    batches = [Batch(batch.n_events, {**batch.collections, name: collection})]
    return replace(events, batches=batches, context=context)
