# SPDX-License-Identifier: Apache-2.0
from dataclasses import dataclass

import pytest
from hypothesis import settings

from k4dnnreco.cli.main import main
from k4dnnreco.pflow.model import FlowModel
from k4dnnreco.training.pflow.data import Sample

pytest.register_assert_rewrite("helpers")

from helpers import DEMO, ILD, SHARED  # noqa: E402

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@dataclass
class Result:
    code: int
    out: str
    err: str

    def assert_refused(self, *words):
        assert self.code == 1
        assert self.err.startswith("k4dnnreco: error: ")
        assert self.err.count("\n") == 1, self.err
        for word in words:
            assert word in self.err


@pytest.fixture
def cli(capsys):
    def call(*arguments):
        try:
            code = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            code = stop.code
        return Result(code, *capsys.readouterr())

    return call


@pytest.fixture
def output(tmp_path):
    """A path in a folder of its own, so that anything left behind shows."""
    (tmp_path / "out").mkdir()
    return tmp_path / "out" / "tagged.root"


@pytest.fixture
def reco(cli, output):
    def call(*flags, inputs=(DEMO,), options="reco.py", to=output, check=True):
        result = cli("run", options, "--IOSvc.Input", *inputs, "--IOSvc.Output", to, *flags)
        assert result.code == 0 or not check, result.err
        return result

    return call


@pytest.fixture(scope="session")
def tagged(tmp_path_factory):
    """The demo sample after reco.py."""
    path = tmp_path_factory.mktemp("tagged") / "tagged.root"
    assert main(["run", "reco.py", "--IOSvc.Input", str(DEMO), "--IOSvc.Output", str(path)]) == 0
    return path


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("needs the test data in ../shared/data")
    return SHARED


@pytest.fixture(scope="session")
def flow_ntuple(tmp_path_factory):
    path = str(tmp_path_factory.mktemp("flow") / "ntuple.root")
    assert main(["run", "dump_pflow.py", "--IOSvc.Input", str(ILD), "--IOSvc.Output", path]) == 0
    return path


@pytest.fixture(scope="session")
def flow_sample(flow_ntuple):
    return Sample.load([flow_ntuple], FlowModel("ild_pflow").settings)
