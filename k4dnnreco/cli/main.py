# SPDX-License-Identifier: Apache-2.0
"""Choosing the subcommand, and turning its errors into one line."""

import logging
import os
import signal
import sys
from importlib import import_module

from k4dnnreco import __version__
from k4dnnreco.errors import RecoError, report, suggest

COMMANDS = {
    "run": ("cli.run", "run an options file, such as reco.py, without Key4hep"),
    "campaign": ("cli.campaign", "run it on many files, here or on a batch farm"),
    "inspect": ("cli.inspect", "show what a file holds, its detector, and what would run on it"),
    "report": ("cli.report", "measure the performance on simulated events, as HTML and JSON"),
    "display": ("cli.display", "draw events on an interactive 3D page"),
    "demo": ("cli.demo", "run all three algorithms on small bundled samples, and draw the results"),
    "generate": ("training.samples.command", "generate jet samples with Pythia 8 and Delphes"),
    "generate-dis": ("training.samples.dis_command", "generate radiative DIS samples"),
    "generate-hits": ("training.samples.hits_command", "simulate calorimeter hits with DDSim"),
    "train-jets": ("training.jets.command", "train a jet tagger on dumped ntuples"),
    "evaluate-jets": ("training.jets.evaluate", "measure a jet tagger on dumped ntuples"),
    "study-jets": ("training.jets.studies", "repeat one of the tagging paper's studies"),
    "train-dis": ("training.dis.command", "train a DIS network on dumped ntuples"),
    "train-pflow": ("training.pflow.command", "train particle flow on dumped ntuples"),
    "scan-pflow": ("training.pflow.scan", "scan its thresholds and its number of coordinates"),
    "study-dis": ("training.dis.studies", "repeat one of the DIS paper's studies"),
}
#: The extra that brings each library.
EXTRAS = dict.fromkeys(("torch", "onnxscript"), "train") | dict.fromkeys(
    ("keras", "tensorflow", "tf2onnx", "pythia8mc"), "train-dis"
)


def main(argv: list[str] | None = None) -> int:
    command, *arguments = (sys.argv[1:] if argv is None else argv) or ["--help"]
    if command in ("-h", "--help"):
        print("usage: k4dnnreco COMMAND [--help] ...\n")
        print(*(f"  {name:15}{text}" for name, (_, text) in COMMANDS.items()), sep="\n")
        return 0
    if command == "--version":
        print(f"k4dnnreco {__version__}")
        return 0
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    for stop in (signal.SIGTERM, signal.SIGHUP):  # so that a batch system's kill also cleans up
        if signal.getsignal(stop) == signal.SIG_DFL:
            signal.signal(stop, signal.default_int_handler)
    logging.basicConfig(stream=sys.stdout, format="%(name)s: %(message)s")
    try:
        if command not in COMMANDS:
            raise RecoError(f"there is no command {command!r}. {suggest(command, COMMANDS)}")
        import_module(f"k4dnnreco.{COMMANDS[command][0]}").main(arguments)
    except BrokenPipeError:
        return 128 + signal.SIGPIPE
    except (RecoError, OSError) as error:
        report(str(error))
        return 1
    except ModuleNotFoundError as error:
        if error.name not in EXTRAS:
            raise
        report(
            f"{command} needs {error.name}: install k4dnnreco with its extra [{EXTRAS[error.name]}]"
        )
        return 1
    except KeyboardInterrupt:
        report("interrupted")
        return 128 + signal.SIGINT
    return 0
