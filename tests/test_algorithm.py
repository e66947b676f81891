# SPDX-License-Identifier: Apache-2.0
import numpy as np
import pytest

from k4dnnreco import Algorithm, Input, Output, RecoError, read
from k4dnnreco.edm import PARTICLE, PARTICLE_ID, create, subset

from helpers import DEMO


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda p: create(PARTICLE_ID, p.offsets, {"likelyhood": p["mass"]}), "mean likelihood"),
        (lambda p: create(PARTICLE_ID, p.offsets, {"PDG": np.zeros(3)}), "but 3 values of PDG"),
        (lambda p: create(PARTICLE_ID, p.offsets[:3], {}), "by event"),
        (lambda p: create(PARTICLE_ID, p.offsets, {}, one={"particles": p}), "mean particle"),
        (
            lambda p: create(PARTICLE_ID, p.offsets, {}, one={"particle": p.first("tracks")}),
            "cannot point into a edm4hep::TrackCollection",
        ),
        (
            lambda p: create(PARTICLE_ID, p.offsets, {}, many={"particle": p.related("tracks")}),
            "one-to-one",
        ),
        (
            lambda p: create(
                PARTICLE_ID, p.offsets, {}, one={"particle": p.where(p["charge"] > 0)}
            ),
            "one target for each",
        ),
        (lambda p: subset(PARTICLE, p), "declared Out as a full"),
    ],
)
def test_an_output_that_podio_would_mangle_is_refused(make, message):
    class Faulty(Algorithm):
        Particles = Input(PARTICLE, "", role="particles")
        Result = Output(PARTICLE_ID, "", default="Out")

        def execute(self, batch):
            return {self.Result: make(batch[self.Particles])}

    with pytest.raises(RecoError, match=message):
        read(DEMO).apply(Faulty())
