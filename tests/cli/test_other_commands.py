# SPDX-License-Identifier: Apache-2.0
import configparser
import re
import subprocess
import sys

import numpy as np
import pytest

from k4dnnreco import __version__

from helpers import DEMO, REPOSITORY


def test_the_demo_shows_all_three_algorithms_at_work(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cli("demo").code == 0
    assert len(list(tmp_path.glob("k4dnnreco-demo/*.root"))) == 3
    html = (tmp_path / "k4dnnreco-demo/demo.html").read_text("utf-8")
    rows = (re.findall("<td>(.*?)</td>", row) for row in html.split("<tr>"))
    found, true, tags, deviations = (np.array(row[1:], float) for row in rows if row)
    assert html.count("<img") == 3
    assert np.median(np.abs(found / true - 1)) < 0.05
    assert tags[0] > 0.6 and deviations[-1] < deviations[:-1].min()


def test_inspect(cli, tagged):
    out = cli("inspect", DEMO).out
    assert re.search(r"^Muon +0\.2 +edm4hep::ReconstructedParticleCollection \(subset\)", out, re.M)
    assert "Detector  IDEA" in out
    assert "-> JetTags (model idea_jets)" in out
    assert "would stop: the collection DurhamJets already exists" in cli("inspect", tagged).out
    cli("inspect", "missing.root").assert_refused("missing.root does not exist")


def test_a_misspelt_command(cli):
    cli("insepct").assert_refused("Did you mean inspect")


def test_reconstruction_imports_neither_torch_nor_root():
    code = (
        "import sys, k4dnnreco as k;"
        f"k.read({str(DEMO)!r}).apply(k.JetClustering(), k.ParTTagger());"
        "assert not {'torch', 'tensorflow', 'onnx', 'ROOT'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "events.root").symlink_to(DEMO)
    blocks = re.findall(r"```python\n(.*?)```", (REPOSITORY / page).read_text(), re.DOTALL)
    names = {}
    exec("\n".join(blocks), names)
    assert len(names["tags"]) == 42


def test_cmake_has_the_packages_version():
    parts = re.findall(r"_VERSION_[A-Z]+ (\d+)\)", (REPOSITORY / "CMakeLists.txt").read_text())
    assert ".".join(parts) == __version__


def test_the_stacks_requirements_are_the_packages():
    setup = configparser.ConfigParser()
    setup.read(REPOSITORY / "setup.cfg")
    wanted = {
        line for line in setup["options"]["install_requires"].split() if "root>=0" not in line
    }
    assert wanted <= set((REPOSITORY / "cmake/requirements.txt").read_text().split())
