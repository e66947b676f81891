# SPDX-License-Identifier: Apache-2.0
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pytest

from helpers import ATHENA, DEMO, EICRECON, ILD

BROWSER = next(filter(None, map(shutil.which, ("chromium", "google-chrome"))), None)
# What a user does, with the picture and the caption after each step.
USE = """<script>
const canvas = byId("detector"), seen = [];
const note = () => seen.push(
  [canvas.toDataURL(), byId("space").toDataURL(), byId("status").textContent]);
const choose = (id, i) => {
  byId(id).selectedIndex = i;
  byId(id).dispatchEvent(new Event("change", {bubbles: true})); note(); };
const send = (event) => { canvas.dispatchEvent(event); note(); };
note(); choose("colouring", 1); choose("event", 1);
send(new PointerEvent("pointermove", {buttons: 1, movementX: 40}));
send(new WheelEvent("wheel", {deltaY: -1}));
const box = canvas.getBoundingClientRect();
const [x, y] = marks.get(canvas).find((each) => each.text.includes("GeV") && each.of >= 0).at;
send(new PointerEvent("pointermove", {clientX: box.left + x, clientY: box.top + y}));
const distinct = (i) => new Set(seen.map((each) => each[i])).size;
document.body.textContent = "RESULT" +
  JSON.stringify([distinct(0), distinct(1), seen[0][2], seen[5][2]]);
</script>"""


@pytest.fixture
def display(cli, tmp_path):
    def call(*arguments):
        result = cli("display", *arguments, "--output", tmp_path / "page.html")
        assert result.code == 0, result.err
        html = (tmp_path / "page.html").read_text()
        return html, json.loads(re.search('id="scenes">(.*?)</script>', html, re.DOTALL)[1])

    return call


def test_a_file_gives_the_same_before_and_after_reco(display, reco, output):
    reco("-n", 3, inputs=[ILD])
    scenes = display(ILD, "--event", 2, "-n", 1)[1]
    assert scenes == display(output, "--event", 2)[1]
    drawn = scenes["2"]
    ours, true = (np.array(drawn["colourings"][name]["hits"]) for name in ("GravNetPFOs", "truth"))
    largest = np.bincount(true + 1, drawn["energies"]).argmax() - 1
    assert np.bincount(ours[true == largest] + 1).max() > 0.6 * (true == largest).sum()
    assert len(drawn["space"]["points"]) == len(drawn["hits"]) and len(drawn["jets"]) == 2


def test_a_track_ends_at_its_shower(display):
    drawn = display(ILD, "-n", 1)[1]["0"]
    truth, hits = drawn["colourings"]["truth"], np.array(drawn["hits"])
    gaps = [
        np.linalg.norm(hits[own] - line[-1], axis=1).min()
        for line, owner in zip(drawn["tracks"], truth["tracks"], strict=True)
        if (own := np.array(truth["hits"]) == owner).any()
    ]
    assert len(gaps) > 5 and np.median(gaps) < 150


def test_fast_simulation_and_names_that_look_like_html(display, cli, tmp_path):
    shutil.copy(DEMO, named := tmp_path / "<b>&.root")
    html, scenes = display(named)
    assert "<b>" not in html and "http" not in html
    assert all(": b " in jet["text"] for jet in scenes["0"]["jets"]) and "space" not in scenes["0"]
    truth = scenes["0"]["colourings"]["truth"]
    species = {truth["owners"][i].split(",")[0].replace("-", "") for i in truth["tracks"]}
    assert {"PDG 211", "PDG 321"} <= species <= {f"PDG {n}" for n in (11, 13, 211, 321, 2212)}
    assert display(ATHENA)[1]["0"]["tracks"]
    cli("display", DEMO, "--event", 42).assert_refused("no event 42")


@pytest.mark.skipif(not BROWSER, reason="needs Chromium")
def test_in_a_browser(display, tmp_path):
    html, scenes = display(ILD, "-n", 2)
    (page := tmp_path / "used.html").write_text(html + USE)
    flags = ["--headless", "--disable-gpu", "--disable-background-networking"]
    flags += ["--disable-component-update", f"--user-data-dir={tmp_path}/profile", "--dump-dom"]
    flags += ["--no-sandbox"] * (os.geteuid() == 0)  # or it does not start
    result = subprocess.run(
        [BROWSER, *flags, page.as_uri()], capture_output=True, text=True, timeout=120, check=True
    )
    pictures, spaces, before, pointed = json.loads(re.search(r"RESULT(\[.*?\])<", result.stdout)[1])
    assert (pictures, spaces) == (6, 6)
    assert before.startswith(f"{len(scenes['0']['hits'])} hits") and "in a particle: PDG" in pointed


def test_a_file_with_nothing_to_draw(cli, shared, tmp_path):
    result = cli("display", shared / EICRECON, "--output", tmp_path / "page.html")
    result.assert_refused("nothing to draw")
    assert not list(tmp_path.iterdir())
