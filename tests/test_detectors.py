# SPDX-License-Identifier: Apache-2.0
import pytest

from k4dnnreco import RecoError, read
from k4dnnreco.detectors import identify, load_detector

from helpers import DEMO, REPOSITORY, edited

IDEA = (REPOSITORY / "k4dnnreco/detectors/idea.toml").read_text()


def test_another_delphes_card_is_not_taken_for_idea():
    events = read(DEMO)
    smaller = {f"position__{axis}": lambda values: 0.95 * values for axis in "xyz"}
    for changed, expected in (
        (events, load_detector("IDEA")),
        (edited(events, "TrackerHits", **smaller), None),
        (edited(events, "magFieldBz", value=lambda field: field + 1), None),
    ):
        assert identify(changed.collections, "", changed.batches) == expected


def test_a_recorded_name_wins():
    assert identify(["SiTracks_Refitted"], "ILD_l5_v02", []).name == "ILD"
    assert identify(["SiTracks_Refitted"], "ALLEGRO_o1_v03", []) is None


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    (path := tmp_path / "my detector.toml").write_text(IDEA, "utf-8-sig", newline="\r\n")
    assert load_detector(str(path)) == load_detector("idea")


def test_a_model_is_found_beside_its_detector_file(tmp_path):
    (path := tmp_path / "mine.toml").write_text(IDEA.replace('"idea_jets"', '"nets/mine.onnx"'))
    assert load_detector(str(path)).models == {"jet_tagging": str(tmp_path / "nets/mine.onnx")}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("format_version = 1", "format_version = 2", "format_version is 2"),
        ("field =", "feild =", "Did you mean field"),
        ("field = 2.0", 'field = "2,0"', "field cannot be '2,0'"),
        ("field = 2.0", "field = 2,0", "line 5"),
        ('name = "IDEA"', "", "needs the key 'name'"),
        ('name = "IDEA"', 'name = ""', "name cannot be empty"),
        ("format_version = 1", "", "format_version is missing"),
        ('"ee"', '"pp"', "collisions cannot be 'pp'"),
        ("25.4e-6, ", "", "size needs 3 values"),
        ("25.4e-6", "0", "must be positive"),
    ],
)
def test_a_mistake_is_named(tmp_path, old, new, message):
    (path := tmp_path / "mine.toml").write_text(IDEA.replace(old, new))
    with pytest.raises(RecoError, match=f"mine.toml: .*{message}"):
        load_detector(str(path))
