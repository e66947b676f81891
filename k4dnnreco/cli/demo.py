# SPDX-License-Identifier: Apache-2.0
"""k4dnnreco demo"""

import shlex
from pathlib import Path

from k4dnnreco.hosts import standalone
from k4dnnreco.hosts.flags import Parser
from k4dnnreco.io.staging import Staging

#: Each output, with its input.
SAMPLES = {
    "particles": Path(__file__).with_name("demo_uds.edm4hep.root"),
    "tagged": Path(__file__).with_name("demo_nunuH.edm4hep.root"),
    "kinematics": Path(__file__).with_name("demo_dis.delphes.root"),
}


def main(argv: list[str]) -> None:
    parser = Parser(
        prog="k4dnnreco demo",
        description="Run reco.py on a few events from ILD, IDEA and ATHENA, and draw the results.",
        add_help=True,
    )
    parser.add_argument("--output-dir", type=Path, default="k4dnnreco-demo", help="[%(default)s]")
    folder, outputs = parser.parse_args(argv).output_dir, []
    for name, sample in SAMPLES.items():
        outputs.append(str(folder / f"{name}.edm4hep.root"))
        arguments = ["--IOSvc.Input", str(sample), "--IOSvc.Output", outputs[-1]]
        print("$ k4dnnreco run reco.py", shlex.join(arguments), flush=True)
        standalone.run(str(standalone.installed_options()["reco.py"]), arguments)
        print()

    from k4dnnreco.reports.overview import overview_page  # noqa: PLC0415

    with Staging(str(folder / "demo.html"), outputs) as staging:
        staging.file.write_text(overview_page(*outputs), "utf-8")
        staging.commit()
    print(f"Wrote {staging.output}: open it in a browser")
