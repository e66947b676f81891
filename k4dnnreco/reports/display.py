# SPDX-License-Identifier: Apache-2.0
"""The page of the event display."""

from importlib.resources import files
from typing import Any

from k4dnnreco.reports.page import as_json, page

_BODY = """<style>
body { max-width: none; margin: 0.5rem 1rem } h1 { font-size: 1.1rem; margin: 0 }
label { margin-right: 1rem } #views { display: flex; gap: 0.5rem }
figure { flex: 1; margin: 0; min-width: 0 } figure:first-child { flex: 1.6 }
canvas { width: 100%; height: 78vh; background: #10141c; cursor: grab; touch-action: none }
</style>
<p><label>Event <select id="event"></select></label>
<label>Colour by <select id="colouring"></select></label>
<label><input type="checkbox" id="hits" checked> hits</label>
<label><input type="checkbox" id="tracks" checked> tracks</label>
<label><input type="checkbox" id="clusters" checked> clusters</label>
<label><input type="checkbox" id="jets" checked> jets</label></p>
<div id="views"><figure><canvas id="detector"></canvas>
<figcaption id="status"></figcaption></figure>
<figure id="learned"><canvas id="space"></canvas>
<figcaption>GravNet's learned space. Each particle's hits draw together.</figcaption></figure></div>
"""


def display_page(scenes: dict[int, dict[str, Any]], source: str) -> str:
    data = as_json(scenes).replace("<", "\\u003c")  # so that no name can end the script
    script = files(__package__).joinpath("display.js").read_text("utf-8")
    scripts = (
        f'<script type="application/json" id="scenes">{data}</script><script>{script}</script>'
    )
    return page(source, [_BODY, scripts])
