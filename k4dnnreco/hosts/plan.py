# SPDX-License-Identifier: Apache-2.0
"""What an options file asks for, whichever host runs it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Protocol

from k4dnnreco.algorithm import Algorithm
from k4dnnreco.chain import Chain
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
    write_events: bool = True  #: False if an algorithm writes the output itself

    @property
    def detector_line(self) -> str:
        detector = self.survey.detector
        return f"Detector  {detector.name if detector else 'not recognised'}"

    def require_input(self) -> Source:
        """The first input. Files are asked for only now, so that `--help` needs none."""
        if self.first is None:
            raise RecoError("give the input with --IOSvc.Input")
        return self.first

    def require_files(self) -> Source:
        first = self.require_input()
        if not self.output:
            raise RecoError("give the output with --IOSvc.Output")
        return first

    def left_out_lines(self, without_model: dict[str, str]) -> list[str]:
        """What will not run, and why. Fails if that is everything."""
        reasons = [f"{step}: {why}" for step, why in without_model.items()]
        if len(self.algorithms) == len(without_model):
            raise RecoError(" ".join(["nothing can run on this input.", *reasons]))
        return [f"Left out  {reason}" for reason in reasons]

    def describe(self, chain: Chain) -> list[str]:
        """The job's choices."""
        lines = [self.detector_line]
        for algorithm in chain.algorithms:
            lines.append(f"Step      {algorithm.name}: {step_text(algorithm)}")
            lines += [f"Warning   {note}" for note in algorithm.notes]
        return lines + self.left_out_lines(chain.left_out)


class Host(Protocol):
    arguments: list[str]  #: the command line

    def schedule(self, plan: Plan) -> None: ...


def step_text(algorithm: Algorithm) -> str:
    used = ", ".join(name for name in algorithm.inputs if name not in algorithm.absent)
    text = f"{used or 'no collection'} -> {', '.join(algorithm.outputs) or 'no collection'}"
    return f"{text} (model {model})" if (model := algorithm.provenance.get("model")) else text


def model_hashes(algorithms: Iterable[Algorithm]) -> dict[str, str]:
    """By keys such as ParTTagger.model."""
    return {
        f"{each.name}.{key.removesuffix('_sha256')}": value
        for each in algorithms
        for key, value in each.provenance.items()
        if key.endswith("_sha256")
    }


def counts_text(algorithm: Algorithm) -> str:
    return "; ".join(f"{what}: {count}" for what, count in algorithm.counts.items() if count)


def summary(algorithms: Iterable[Algorithm]) -> list[str]:
    """A line for each algorithm that counted something."""
    return [f"{each.name}  {text}" for each in algorithms if (text := counts_text(each))]
