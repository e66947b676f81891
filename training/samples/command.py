# SPDX-License-Identifier: Apache-2.0
"""k4dnnreco generate FOLDER --card CARD --events N --seed S"""

from pathlib import Path

from k4dnnreco.campaign.cluster import add_cluster_flags
from k4dnnreco.detectors import load_detector
from k4dnnreco.hosts.flags import Parser, above_zero, positive
from k4dnnreco.training.samples.chunks import CARDS, Range
from k4dnnreco.training.samples.higgs import DECAYS, HADRONISATIONS, PROCESSES, HiggsSample
from k4dnnreco.training.samples.material import barrels_of


def add_sample_flags(
    parser: Parser, program: str, chunk_events: int, flag: str = "delphes"
) -> None:
    add = parser.add_argument
    add("folder", type=Path)
    add("--events", type=positive, required=True, help="of each process")
    add("--seed", type=int, required=True, help="samples with different seeds are independent")
    add_cluster_flags(parser)
    add("--chunk-events", type=positive, default=chunk_events, help="in each file [%(default)s]")
    add(f"--{flag}", default=program, help=f"the program [{program or 'from PATH'}]")


def energies(text: str) -> Range:
    """A flag's type: a number, or a range such as 5:18."""
    limits = [above_zero(part) for part in text.split(":", 1)]
    return min(limits), max(limits)


def main(argv: list[str]) -> None:
    parser = Parser(
        prog="k4dnnreco generate",
        description="Generate e+e- events with jets. Run it again to resume or to extend.",
        add_help=True,
    )
    add_sample_flags(parser, "", 1000)
    add = parser.add_argument
    add("--card", type=Path, help="such as Delphes' delphes_card_IDEA.tcl [ours for the detector]")
    add(
        "--detector",
        help="ILD, CLD or a detector file: use its beam spot, and add material effects",
    )
    add("--process", choices=PROCESSES, default="nunuH", help="of 2, 2, 4 or 6 jets [%(default)s]")
    add("--decays", nargs="+", choices=DECAYS, help="of the H, or for Z and WW of the Z [all]")
    add("--energy", type=energies, default=(240, 240), help="GeV, or a range such as 60:380 [240]")
    add("--hadronisation", choices=HADRONISATIONS, default="monash", help="[%(default)s]")
    flags = parser.parse_args(argv)
    possible = [decay for decay in DECAYS if decay != "gg" or PROCESSES[flags.process][1] == 25]
    decays = list(dict.fromkeys(flags.decays or possible))
    if not set(decays) <= set(possible):
        parser.error("a Z does not decay to gg")
    if flags.energy[0] < (least := 20 if flags.process == "Z" else 220):
        parser.error(f"--energy must be at least {least} for {flags.process}")
    own = (flags.process, flags.energy, flags.hadronisation)
    if flags.detector:
        from k4dnnreco.training.samples.with_material import MaterialSample  # noqa: PLC0415

        detector = load_detector(flags.detector)
        card = flags.card or CARDS / f"{detector.name.lower()}.tcl"
        if not (detector.beam_spot and card.is_file() and len(barrels_of(card.read_text()))):
            parser.error("--detector needs a beam_spot, and a --card with barrels like our ild.tcl")
        program, spot = flags.delphes or "DelphesHepMC2", detector.beam_spot.size
        sample: HiggsSample = MaterialSample(flags.folder, card, flags.seed, program, *own, spot)
    elif flags.card:
        program = flags.delphes or "DelphesPythia8"
        sample = HiggsSample(flags.folder, flags.card, flags.seed, program, *own)
    else:
        parser.error("give --card or --detector")
    sample.run(decays, flags.events, flags.chunk_events, flags)
