# SPDX-License-Identifier: Apache-2.0
"""k4dnnreco generate-dis FOLDER --detector NAME --events N --seed S"""

from pathlib import Path

from k4dnnreco.detectors import load_detector
from k4dnnreco.dis.beams import LEPTONS
from k4dnnreco.errors import RecoError
from k4dnnreco.hosts.flags import Parser, above_zero
from k4dnnreco.training.samples.born import SHOWERS
from k4dnnreco.training.samples.chunks import CARDS
from k4dnnreco.training.samples.command import add_sample_flags, energies
from k4dnnreco.training.samples.dis import DISSample

FEWEST_DRAWS = 10  #: of the beam energies, for each least Q2


def main(argv: list[str]) -> None:
    parser = Parser(
        prog="k4dnnreco generate-dis",
        description="Generate radiative neutral-current DIS. Run it again to resume or to extend.",
        add_help=True,
    )
    add_sample_flags(parser, "DelphesLHEF", 10_000)
    add = parser.add_argument
    add("--detector", required=True, help="ATHENA, H1, ePIC or a detector file")
    add("--card", type=Path, help="a Delphes card [ours for the detector]")
    add("--lepton-energy", type=energies, required=True, help="GeV, or a range such as 5:18")
    add("--hadron-energy", type=energies, required=True, help="GeV, or a range such as 41:275")
    add("--q2-min", type=above_zero, nargs="+", required=True, help="the chunks take them in turn")
    add("--lepton", choices=LEPTONS, help="[the detector's]")
    add("--shower", choices=SHOWERS, default="pythia", help="[%(default)s]")
    flags = parser.parse_args(argv)
    detector = load_detector(flags.detector)
    card = flags.card or CARDS / f"{detector.name.lower()}.tcl"
    if not flags.card and not card.is_file():
        raise RecoError(f"we have no Delphes card for {detector.name}: give one with --card")
    if not (lepton := flags.lepton or detector.beams.lepton):
        raise RecoError(f"{detector.name} ran with either lepton: choose one with --lepton")
    if detector.beams.crossing_angle is None:
        raise RecoError(f"the detector file of {detector.name} needs a crossing_angle in [beams]")
    if flags.lepton_energy[0] > flags.hadron_energy[1]:
        raise RecoError("--lepton-energy is above --hadron-energy: are the two swapped?")
    ranged = any(low < high for low, high in (flags.lepton_energy, flags.hadron_energy))
    if flags.events <= flags.chunk_events * (
        (FEWEST_DRAWS if ranged else 1) * len(flags.q2_min) - 1
    ):
        print("Warning   too few chunks to cover these energies and Q2: lower --chunk-events")
    sample = DISSample(
        flags.folder,
        card,
        flags.seed,
        flags.delphes,
        LEPTONS[lepton],
        flags.lepton_energy,
        flags.hadron_energy,
        detector.beams.crossing_angle,
        tuple(flags.q2_min),
        flags.shower,
    )
    sample.run(["dis"], flags.events, flags.chunk_events, flags)
