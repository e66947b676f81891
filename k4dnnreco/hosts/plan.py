# SPDX-License-Identifier: Apache-2.0
"""What an options file asks for, whichever host runs it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Protocol

from k4dnnreco.algorithm import Algorithm
from k4dnnreco.errors import RecoError
from k4dnnreco.io.source import Source
from k4dnnreco.io.survey import Survey


@dataclass
class Plan:
    inputs: list[str]
    output: str
    detector: str  #: as the user gave it, or empty
    first: Source | None  #: the first input, open
    survey: Survey
    algorithms: list[Any] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)  #: each step with its reason
    write_events: bool = True  #: False if an algorithm writes the output itself

    @property
    def detector_line(self) -> str:
        detector = self.survey.detector
        return f"Detector  {detector.name if detector else 'not recognised'}"

    def describe(self, algorithms: list[Algorithm], left_out: dict[str, str]) -> Iterator[str]:
        """The job's choices, once its algorithms are prepared. Fails if nothing can run."""
        reasons = [f"{step}: {reason}" for step, reason in (self.left_out | left_out).items()]
        if not algorithms and len(self.algorithms) == len(left_out):
            raise RecoError(" ".join(["nothing can run on this input.", *reasons]))
        yield self.detector_line
        for algorithm in algorithms:
            used = (name for name in algorithm.inputs if name not in algorithm.absent)
            model = algorithm.provenance.get("model")
            yield (
                f"Step      {algorithm.name}: {', '.join(used)} -> "
                f"{', '.join(algorithm.outputs) or 'output file'}"
                + (f" (model {model})" if model else "")
            )
            yield from (f"Warning   {note}" for note in algorithm.notes)
        yield from (f"Left out  {reason}" for reason in reasons)


class Host(Protocol):
    arguments: list[str]  #: the command line

    def schedule(self, plan: Plan) -> None: ...


def summary(algorithms: Iterable[Algorithm]) -> Iterator[str]:
    """A line for each algorithm that counted something."""
    for algorithm in algorithms:
        if counts := [f"{what}: {count}" for what, count in algorithm.counts.items() if count]:
            yield f"{algorithm.name}  {'; '.join(counts)}"
