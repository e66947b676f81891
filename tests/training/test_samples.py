# SPDX-License-Identifier: Apache-2.0
import os
import shutil

import awkward as ak
import numpy as np
import pytest
import uproot

from k4dnnreco import RecoError, read
from k4dnnreco.jets.labels import higgs_decays
from k4dnnreco.training.samples.checks import check_impact_parameters

from helpers import NATIVE

CARD = os.environ.get("K4DNNRECO_IDEA_CARD")


def test_lost_impact_parameters_are_found(tmp_path):
    check_impact_parameters(NATIVE)
    tree = uproot.open(NATIVE)["Delphes"]
    phi, d0 = (tree[f"EFlowTrack.{leaf}"].array() for leaf in ("Phi", "D0"))
    with uproot.recreate(path := tmp_path / "faulty.root") as file:
        branches = {
            "EFlowTrack.Phi": phi,
            "EFlowTrack.D0": ak.where(phi < -np.pi / 2, d0 / 300, d0),
        }
        file.mktree("Delphes", {k: v.type.content for k, v in branches.items()}).extend(branches)
    with pytest.raises(RecoError, match="loses impact parameters"):
        check_impact_parameters(path)


def test_a_missing_delphes(cli, tmp_path):
    flags = ("--card", NATIVE, "--events", 1, "--seed", 1, "--delphes", tmp_path / "none")
    cli("generate", tmp_path, *flags).assert_refused("cannot run")


@pytest.mark.skipif(
    not (CARD and shutil.which("DelphesPythia8")),
    reason="needs DelphesPythia8, and its IDEA card in K4DNNRECO_IDEA_CARD",
)
def test_generation_is_seeded_and_resumes(cli, tmp_path):
    def generate(folder, events, seed):
        flags = ("--card", CARD, "--decays", "cc", "tautau", "--chunk-events", 5)
        return cli("generate", tmp_path / folder, *flags, "--events", events, "--seed", seed)

    def momenta(name):
        return uproot.open(tmp_path / name)["Delphes/EFlowTrack/EFlowTrack.PT"].array().to_list()

    assert generate("a", 7, 1).code == 0
    finished = (tmp_path / "a/nunuHcc_0000.root").stat().st_mtime_ns
    assert generate("a", 10, 1).code == generate("b", 10, 1).code == 0
    assert (tmp_path / "a/nunuHcc_0000.root").stat().st_mtime_ns == finished
    assert momenta("a/nunuHcc_0001.root") == momenta("b/nunuHcc_0001.root")
    assert momenta("a/nunuHcc_0001.root") != momenta("a/nunuHcc_0000.root")
    generate("a", 10, 2).assert_refused("another seed")
    labels = [higgs_decays(batch["Particle"]) for batch in read(tmp_path / "a/*.root").batches]
    assert np.concatenate(labels).tolist() == [4] * 10 + [15] * 10
