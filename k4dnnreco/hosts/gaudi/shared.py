# SPDX-License-Identifier: Apache-2.0
"""What the Python algorithms of one k4run job have in common."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from GaudiKernel.Configurable import Configurable
from k4FWCore.parseArgs import parser

from k4dnnreco.algorithm import Context
from k4dnnreco.detectors import load_detector
from k4dnnreco.hosts.flags import add_detector_flag
from k4dnnreco.io.reader import open_source
from k4dnnreco.io.survey import Survey


@dataclass
class Shared:
    detector: str = ""  #: the default of `--detector`
    survey: Survey | None = None  #: given by a Job; else made from IOSvc's input
    complete: bool = False  #: whether all algorithms are ours
    skip: bool = False  #: whether an algorithm that has no model is left out
    failed: bool = False
    #: Set by a Job, which watches for faults. Returns a message once a signal has come.
    interruption: Callable[[], str] | None = None
    output_file: Path | None = None
    must_read: set[str] = field(default_factory=set)  #: or the output would lack them

    @cached_property
    def context(self) -> Context:
        """First used when Gaudi initialises, after k4run has applied the flags."""
        context = (self.survey or self._survey_input()).context()
        context.complete, context.output_file = self.complete, self.output_file
        return context

    def _survey_input(self) -> Survey:
        detector = parser.parse_known_args()[0].detector or self.detector
        inputs = getattr(Configurable.allConfigurables.get("IOSvc"), "Input", [])
        if not inputs:
            return Survey(load_detector(detector) if detector else None)
        source = open_source(inputs[0])
        survey = Survey.of(source, detector)
        source.file.close()
        return survey


shared = Shared()
if "--detector" not in parser._option_string_actions:  # a steering file may have its own
    add_detector_flag(parser)
