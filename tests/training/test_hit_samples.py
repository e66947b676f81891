# SPDX-License-Identifier: Apache-2.0
import numpy as np
import pytest

pytest.importorskip("pythia8mc", reason="needs pythia8mc, of the extra [train-dis]")

from k4dnnreco.training.samples.chunks import Chunk
from k4dnnreco.training.samples.hits import HitSample


@pytest.mark.parametrize(
    ("process", "energy", "total"),
    [("uds", 91.2, 91.2), ("cb", 200, 200), ("taus", 10, 101.566), ("neutrals", 100, 1000)],
)
def test_the_events_that_ddsim_is_given(tmp_path, process, energy, total):
    sample = HitSample(
        tmp_path, tmp_path / "a.xml", 1, "", tmp_path / "b.py", (energy, energy), 0.007
    )
    assert "--crossingAngleBoost=0.007" in sample.prepare(Chunk(process, 0, 3), 5, tmp_path)
    lines, sizes = (tmp_path / "events.hepevt").read_text().splitlines(), []
    while lines:
        sizes.append(int(lines.pop(0)))
        rows, lines = np.loadtxt(lines[: sizes[-1]]), lines[sizes[-1] :]
        assert rows.shape[1] == 15
        assert rows[:, 9].sum() == pytest.approx(total, rel=1e-4)
        assert np.hypot(np.linalg.norm(rows[:, 6:9], axis=1), rows[:, 10]) == pytest.approx(
            rows[:, 9], rel=1e-5
        )
        assert rows[:, 11:14].any() or process in ("uds", "neutrals")
    assert len(sizes) == 3
