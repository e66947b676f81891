# SPDX-License-Identifier: Apache-2.0
"""Models from weaver: their variables by a plain loop, and their scores with the padding."""

import json
import math
import warnings

import awkward as ak
import numpy as np
import onnxruntime
import pytest

from k4dnnreco import JetClustering, ParTTagger, RecoError, read
from k4dnnreco.edm import PARTICLE_ID, create
from k4dnnreco.edm.particles import constituents
from k4dnnreco.jets.identification import SCHEMES
from k4dnnreco.jets.weaver.fcc import FCCAnalyses, MLJetTagger
from k4dnnreco.jets.weaver.lcfiplus import LCFIPlus

from helpers import DEMO, NATIVE, edited, scores, with_collection

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("ignore:.*(true vertex|keeps it)")

OUTPUTS = [f"recojet_is{name}" for name in ("G", "U", "S", "C", "B", "TAU", "D")]
FEATURES = [f"pfcand_{name}" for name in ("erel_log", "phirel", "dxy", "btagSip3dSig", "isGamma")]
SOURCES = {"truth": "Particle", "field": 2.0, "lengths": "EFlowTrack_L", "dndx": "EFlowTrack_dNdx"}


@pytest.fixture(scope="module")
def events():
    return read(DEMO).apply(JetClustering())


class Attending(torch.nn.Module):
    """torch's own attention, whose export bakes the length in. It takes (features, mask) pairs."""

    def __init__(self, sizes, classes, masked=True):
        super().__init__()
        self.embed = torch.nn.ModuleList(torch.nn.Conv1d(size, 16, 1) for size in sizes)
        self.own, self.token = (torch.nn.MultiheadAttention(16, 4) for _ in range(2))
        self.query, self.out = (
            torch.nn.Parameter(torch.randn(1, 1, 16)),
            torch.nn.Linear(16, classes),
        )
        self.masked = masked

    def forward(self, *inputs):
        x = torch.cat([layer(each) for layer, each in zip(self.embed, inputs[::2], strict=True)], 2)
        padded = torch.cat(inputs[1::2], 2)[:, 0] < (0.5 if self.masked else -1)
        x = x.permute(2, 0, 1)
        x = x + self.own(x, x, x, key_padding_mask=padded)[0]
        query = self.query.expand(1, x.shape[1], -1)
        padded = torch.cat([torch.zeros_like(padded[:, :1]), padded], 1)
        x = torch.cat([query, x])
        return self.out(self.token(query, x, x, key_padding_mask=padded)[0][0]).softmax(-1)


def exported(folder, network, inputs, length, outputs=OUTPUTS, jets=2):
    """The properties for `network`, whose `inputs` are lists of variables."""
    table = {"output_names": outputs, "input_names": ["pf_points", *inputs]}
    for name, variables in ({"pf_points": ["pfcand_phirel"]} | inputs).items():
        scaled = name.endswith("features")
        info = {"median": 0.2 * scaled, "norm_factor": 1.5 if scaled else 1, "replace_inf_value": 0}
        info |= {
            "lower_bound": -5 if scaled else -1e32,
            "upper_bound": 5 if scaled else 1e32,
            "pad": 0,
        }
        table[name] = {"var_names": variables, "var_length": length}
        table[name]["var_infos"] = dict.fromkeys(variables, info)
    (folder / "model.json").write_text(json.dumps(table), "utf-8-sig")
    example = tuple(torch.ones(jets, len(variables), length) for variables in inputs.values())
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network.eval(),
            example,
            folder / "model.onnx",
            input_names=list(inputs),
            dynamic_axes={name: {0: "jets", 2: f"{name}_n"} for name in inputs},
            dynamo=False,
        )
    return {"Model": folder / "model.onnx", "Preprocessing": folder / "model.json"}


def variables_of(convention, events, list_="all", sources=SOURCES):
    jets = events.batches[0]["DurhamJets"]
    candidates = convention(jets, convention.members(constituents(jets), list_), sources)

    def values(name):
        with np.errstate(all="ignore"):
            flat = np.asarray(convention.variables[name].value(candidates), float)
        return np.split(flat, candidates.particles.offsets[1:-1])

    return values


def padded_scores(properties, values_of):
    """One call a jet, as the peers make it."""
    table = json.loads(properties["Preprocessing"].read_bytes())
    session = onnxruntime.InferenceSession(properties["Model"])
    tensors = {}
    for each in session.get_inputs():
        entry, columns = table[each.name], []
        for name in entry["var_names"]:
            info, rows = entry["var_infos"][name], []
            for values in values_of(name):
                scaled = (np.nan_to_num(values, posinf=0, neginf=0) - info["median"]) * info[
                    "norm_factor"
                ]
                kept = scaled.clip(info["lower_bound"], info["upper_bound"])[: entry["var_length"]]
                rows.append(np.pad(kept, (0, entry["var_length"] - len(kept))))
            columns.append(rows)
        tensors[each.name] = np.array(columns, np.float32).transpose(1, 0, 2)
    jets = zip(*tensors.values(), strict=True)
    return np.concatenate(
        [
            session.run(None, {k: v[None] for k, v in zip(tensors, jet, strict=True)})[0]
            for jet in jets
        ]
    )


def own_scores(events, tagger, outputs=OUTPUTS):
    tags = ak.flatten(events.apply(tagger).arrays("JetTags"))
    return np.column_stack([tags[name] for name in outputs])


@pytest.mark.parametrize("length", [75, 16, 15], ids=["usual", "the width", "with the token"])
def test_a_baked_export_gives_its_padded_scores_without_the_padding(events, tmp_path, length):
    torch.manual_seed(0)
    inputs = {"pf_features": FEATURES, "pf_mask": ["pfcand_mask"]}
    properties = exported(tmp_path, Attending([5], 7), inputs, length)
    tagger = ParTTagger(**properties, Convention="FCCAnalyses")
    expected = padded_scores(properties, variables_of(FCCAnalyses, events))
    np.testing.assert_allclose(own_scores(events, tagger), expected, atol=1e-5)
    assert tagger._model.network.plan[1:] == (1, True) and expected.std(axis=0).min() > 1e-3
    np.testing.assert_allclose(
        scores(events.apply(tagger)), expected[:, [4, 3, 2, 1, 6, 0, 5]], atol=1e-5
    )


def test_a_network_that_sees_its_padding_keeps_it(events, tmp_path):
    inputs = {"pf_features": FEATURES, "pf_mask": ["pfcand_mask"]}
    properties = exported(tmp_path, Attending([5], 7, masked=False), inputs, 40)
    with pytest.warns(UserWarning, match="keeps it"):
        ours = own_scores(events, ParTTagger(**properties, Convention="k4MLJetTagger"))
    np.testing.assert_allclose(
        ours, padded_scores(properties, variables_of(MLJetTagger, events)), atol=1e-5
    )


@pytest.mark.parametrize("traced", [1, 2])
def test_weavers_own_particle_transformer_with_fccs_own_file(events, shared, tmp_path, traced):
    module = pytest.importorskip("weaver.nn.model.ParticleTransformer")
    torch.manual_seed(0)
    network = module.ParticleTransformer(
        35, 7, "ee", num_layers=1, num_cls_layers=1, for_inference=True
    )
    described = shared / "public/weaver_idea_7class.json"
    table = json.loads(described.read_text())
    inputs = {name: table[name]["var_names"] for name in table["input_names"][1:]}
    properties = exported(tmp_path, network, inputs, 75, jets=traced) | {"Preprocessing": described}
    tagger = ParTTagger(**properties, Convention="FCCAnalyses")
    expected = padded_scores(properties, variables_of(FCCAnalyses, events))
    np.testing.assert_allclose(own_scores(events, tagger), expected, atol=1e-5)
    assert tagger._model.network.plan[1:] == (1, traced > 1)
    assert b"ScatterElements" in tagger._model.network.plan.session._model_bytes


def test_lcfiplus_has_two_lists_and_finds_cpid_through_the_track(events, tmp_path):
    (batch,) = events.batches
    particles = batch["ReconstructedParticles"]
    charged = particles.where(particles["charge"] != 0)
    copies = create(
        charged.types[0], charged.offsets, {}, many={"tracks": charged.related("tracks")}
    )
    events = with_collection(events, "Copies", copies)
    chances = np.random.default_rng(0).dirichlet(np.ones(5), len(charged))
    one = {"particle": events.batches[0]["Copies"]}
    cpid = create(
        PARTICLE_ID, charged.offsets, {}, one=one, vectors={"parameters": chances[:, ::-1]}
    )
    inputs = {"pf_features": ["pfcand_e", "pfcand_iskaonprob", "d0sig"], "pf_mask": ["pfcand_mask"]}
    inputs |= {
        "neu_features": ["neu_pfcand_efrac", "neu_pfcand_dz"],
        "neu_mask": ["neu_pfcand_mask"],
    }
    outputs = ["mc_b", "mc_bbar", "mc_c", "mc_cbar", "mc_q"]
    properties = exported(tmp_path, Attending([3, 2], 5), inputs, 12, outputs)
    tagger = ParTTagger(**properties, Convention="LCFIPlus")
    with pytest.raises(RecoError, match=r"needs pfcand_iskaonprob.*parameter 321-ness"):
        events.apply(tagger)

    events = with_collection(events, "CPID", cpid, SCHEMES[0][::-1])

    def values_of(name):
        return variables_of(LCFIPlus, events, LCFIPlus.list_of(name), {"321-ness": ("CPID", 1)})(
            name
        )

    kaon = dict(zip(charged["energy"].tolist(), chances[:, 3], strict=True))
    for energies, found in zip(values_of("pfcand_e"), values_of("pfcand_iskaonprob"), strict=True):
        assert (np.diff(energies) <= 0).all() and found.tolist() == [kaon[e] for e in energies]
    expected = padded_scores(properties, values_of)
    np.testing.assert_allclose(own_scores(events, tagger, outputs), expected, atol=1e-5)
    assert tagger._model.network.plan.floor == 1
    tags = ak.flatten(events.apply(tagger).arrays("JetTags"))
    np.testing.assert_allclose(tags.b, expected[:, :2].sum(axis=1), atol=1e-5)
    np.testing.assert_allclose(tags.u, expected[:, 4] / 3, atol=1e-5)
    np.testing.assert_allclose(
        tags.antiquark, expected[:, [1, 3]].sum(1) / expected[:, :4].sum(1), 1e-4
    )


def test_what_is_lacking_is_named_at_the_start(reco, events, tmp_path):
    def refused(variable, *flags, inputs=(DEMO,)):
        tensors = {"pf_features": [variable], "pf_mask": ["pfcand_mask"]}
        exported(tmp_path, Attending([1], 7), tensors, 10)
        return reco(
            "--ParTTagger.Model", tmp_path / "model.onnx", *flags, inputs=inputs, check=False
        )

    flags = ("--ParTTagger.Preprocessing", tmp_path / "model.json", "--ParTTagger.Convention")
    refused("pfcand_cov_d0d0", *flags, "FCCAnalyses").assert_refused(
        "pfcand_cov_d0d0", "FCCAnalyses lacks"
    )
    refused("pfcand_mtof", *flags, "FCCAnalyses", inputs=[NATIVE]).assert_refused(
        "mtof", "EFlowTrack_L"
    )
    refused("pfcand_e", *flags[:2]).assert_refused("Convention", "LCFIPlus")
    refused("pfcand_e").assert_refused("no k4dnnreco model card", "Preprocessing")


def test_fccanalyses_variables_by_a_plain_loop(events):
    values_of = variables_of(FCCAnalyses, events)
    names = ("thetarel", "dxy", "btagSip2dSig", "dzdz", "erel_log")
    found = np.column_stack([np.concatenate(values_of(f"pfcand_{name}")) for name in names])
    jets, states = (
        events.arrays("DurhamJets", "particles", *more) for more in ((), ("tracks", "trackStates"))
    )
    rows = []
    for origin, own, their in zip(
        events.arrays("Particle").vertex[:5, 0].to_list(),
        jets[:5].to_list(),
        states[:5].to_list(),
        strict=True,
    ):
        for particles, tracks in zip(own, their, strict=True):
            momenta = np.array([list(each["momentum"].values()) for each in particles])
            jet, energy = momenta.sum(axis=0), sum(each["energy"] for each in particles)
            for particle, p, track in zip(particles, momenta, tracks, strict=True):
                angle = math.atan2(np.linalg.norm(np.cross(p, jet)), p @ jet)
                of_track = [-9, -9, -9]
                if track:
                    state, pt, a = (
                        track[0][0],
                        math.hypot(*p[:2]),
                        -particle["charge"] * 0.599584916,
                    )
                    x = -state["D0"] * math.sin(state["phi"]) - origin["x"]
                    y = state["D0"] * math.cos(state["phi"]) - origin["y"]
                    turned = np.array([p[0] + a * y, p[1] - a * x])
                    dxy, covariance = (math.hypot(*turned) - pt) / a, state["covMatrix"]["values"]
                    signed = math.copysign(dxy, dxy * (turned[0] * jet[1] - turned[1] * jet[0]))
                    of_track = [dxy, signed / math.sqrt(covariance[0]), covariance[9]]
                rows.append([angle, *of_track, math.log10(particle["energy"] / energy)])
    np.testing.assert_allclose(found[: len(rows)], rows, 1e-4, 1e-6)


def test_the_mass_from_time_finds_slow_kaons_and_the_unit_slip_is_kept(events):
    values_of = variables_of(FCCAnalyses, events)
    p, e, mass, hadron = (
        np.concatenate(values_of(f"pfcand_{n}")) for n in ("p", "e", "mtof", "isChargedHad")
    )
    kaons = (hadron > 0) & (p < 1.5) & (abs(e**2 - p**2 - 0.4937**2) < 0.01)
    assert kaons.sum() > 5 and np.median(mass[kaons]) == pytest.approx(0.4937, abs=0.03)

    def all_(value):
        return lambda values: values * 0 + value

    events = edited(events, "EFlowTrack", "trackStates", D0=all_(2), phi=all_(0))
    changes = {"momentum__x": all_(0.5), "momentum__y": all_(0), "charge": np.abs}
    dxy = np.concatenate(
        variables_of(MLJetTagger, edited(events, "ReconstructedParticles", **changes))("pfcand_d0")
    )
    assert set(dxy.round(2)) == {-9, -0.33}
