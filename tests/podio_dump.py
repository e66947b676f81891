# SPDX-License-Identifier: Apache-2.0
"""Prints, as JSON, what the real podio and EDM4hep read of our collections in a file."""

import json
import sys

import edm4hep  # noqa: F401
import ROOT
from podio.reading import get_reader

ROOT.gInterpreter.Declare("#include <edm4hep/utils/ParticleIDUtils.h>")
reader = get_reader(sys.argv[1])
metadata = reader.get("metadata")[0]
result = {"categories": {name: len(reader.get(name)) for name in reader.categories}, "events": []}
algorithm = ROOT.edm4hep.utils.PIDHandler.getAlgoInfo(metadata._frame, "JetTags")
if algorithm.has_value():
    meta = algorithm.value()
    result["pid"] = [str(meta.algoName), meta.algoType(), [str(name) for name in meta.paramNames]]


def particle(entry):
    tracks = [track for track in entry.getTracks() if track.isAvailable()]
    return {"px": entry.getMomentum().x, "d0": [t.getTrackStates()[0].D0 for t in tracks]}


for frame in reader.get("events"):
    names = sorted(frame.getAvailableCollections())
    event = {"collections": names}
    event["jets"] = [
        {"px": jet.getMomentum().x, "particles": list(map(particle, jet.getParticles()))}
        for jet in frame.get("DurhamJets")
    ]
    event["isolated"] = [entry.getMomentum().x for entry in frame.get("IsolatedParticles")]
    event["tags"] = [
        {
            "jet_px": tag.getParticle().getMomentum().x,
            "type": tag.getAlgorithmType(),
            "scores": list(tag.getParameters()),
        }
        for tag in (frame.get("JetTags") if "JetTags" in names else ())
    ]
    result["events"].append(event)
print("\n" + json.dumps(result))
