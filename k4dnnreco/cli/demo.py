# SPDX-License-Identifier: Apache-2.0
"""k4dnnreco demo"""

import shlex
from pathlib import Path

import awkward as ak
import numpy as np

from k4dnnreco.events import read
from k4dnnreco.hosts import standalone
from k4dnnreco.hosts.flags import Parser
from k4dnnreco.jets.labels import CLASSES, higgs_decays

SAMPLE = Path(__file__).with_name("demo_nunuH.edm4hep.root")


def main(argv: list[str]) -> None:
    parser = Parser(
        prog="k4dnnreco demo",
        description="Tag the jets of a few simulated ZH -> nunu + jets events in FCC-ee's IDEA.",
        add_help=True,
    )
    parser.add_argument("--output-dir", type=Path, default="k4dnnreco-demo", help="[%(default)s]")
    output = parser.parse_args(argv).output_dir / "tagged.edm4hep.root"
    arguments = ["--IOSvc.Input", str(SAMPLE), "--IOSvc.Output", str(output)]
    print("$ k4dnnreco run reco.py", shlex.join(arguments), flush=True)
    standalone.run(str(standalone.installed_options()["reco.py"]), arguments)

    events = read(output)
    tags = events.arrays("JetTags")
    decays = np.concatenate([higgs_decays(batch["Particle"]) for batch in events.batches])
    print("\nMean probability of each tag, read back from the output")
    print(f"{'H decays to':12}{'jets':>5}", *(f"{flavour:>5}" for flavour in CLASSES))
    for truth, code in CLASSES.items():
        jets = ak.flatten(tags[decays == code])
        print(
            f"{truth:12}{len(jets):5}", *(f"{ak.mean(jets[flavour]):5.2f}" for flavour in CLASSES)
        )
