# SPDX-License-Identifier: Apache-2.0
"""The job of an options file. It holds the only branch between the two hosts."""

import argparse
import os
import sys
from collections.abc import Sequence
from typing import Any

from k4dnnreco.errors import RecoError
from k4dnnreco.hosts import standalone
from k4dnnreco.hosts.flags import Parser, add_file_flags
from k4dnnreco.hosts.plan import Host, Plan
from k4dnnreco.io.inputs import open_first
from k4dnnreco.io.locations import Location, expand
from k4dnnreco.io.survey import Survey


class Job:
    """Looks at the input, so that an options file can choose what to schedule.

    The arguments are defaults for `--IOSvc.Input`, `--IOSvc.Output` and `--detector`.
    """

    def __init__(
        self, inputs: Location | Sequence[Location] = (), output: Location = "", detector: str = ""
    ) -> None:
        self._host = _host()
        # Hosts apply flags after the options file has run, so the few that it needs are read here.
        parser = Parser()
        add_file_flags(parser)
        defaults = argparse.Namespace(inputs=inputs, output=os.fspath(output), detector=detector)
        flags, _ = parser.parse_known_args(self._host.arguments, defaults)
        locations = expand(flags.inputs)
        first = open_first(locations) if locations else None
        self.input = Survey.of(first, flags.detector) if first else Survey()
        self._plan = Plan(locations, flags.output, flags.detector, first, self.input)

    def schedule(self, algorithms: Sequence[Any], write_events: bool = True) -> None:
        """Run `algorithms` in this order. Under `k4run`, C++ algorithms can stand among them.

        With `write_events=False` the output file is written by one of them, such as JetDump.
        """
        if self._plan.algorithms:
            raise RecoError("schedule() is called once, with all of the job's algorithms")
        self._plan.algorithms, self._plan.write_events = list(algorithms), write_events
        self._host.schedule(self._plan)


def _host() -> Host:
    if (host := standalone.Loader.active) is not None:
        return host
    if "k4FWCore.parseArgs" in sys.modules:
        from k4dnnreco.hosts.gaudi.job import GaudiHost  # noqa: PLC0415

        return GaudiHost()
    raise RecoError("an options file is run with `k4dnnreco run FILE` or with `k4run FILE`")
