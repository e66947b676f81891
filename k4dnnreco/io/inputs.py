# SPDX-License-Identifier: Apache-2.0
"""Several input files as one run of events."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from k4dnnreco.edm import Batch
from k4dnnreco.errors import RecoError
from k4dnnreco.io.reader import open_source
from k4dnnreco.io.source import Source
from k4dnnreco.io.survey import detector_of

BATCH_EVENTS, BATCH_BYTES = 2_500, 40_000_000  #: at most; the bytes are those on disk


class Span(NamedTuple):
    """The events `start:stop` of one file."""

    location: str
    start: int
    stop: int


def open_first(locations: list[str]) -> Source:
    """The input that stands for all: the first that has events, since an empty one tells less."""
    for location in locations:
        if (source := open_source(location)).n_events:
            return source
        source.file.close()
    return open_source(locations[0])


def plan_spans(
    first: Source, locations: list[str], skip: int, limit: int, detector_given: bool
) -> list[Span]:
    """The events to process. Files that do not belong together are refused before any is read."""
    detector = None if detector_given or len(locations) == 1 else detector_of(first)
    spans, total = [], 0
    for location in locations:
        with opened(location, first) as source:
            if source is not first:
                if difference := first.difference(source):
                    raise RecoError(
                        f"{location} cannot share a job with {first.location}: {difference}"
                    )
                if not detector_given and source.n_events and detector_of(source) != detector:
                    raise RecoError(f"{location} is from another detector than {first.location}")
            start = max(skip - total, 0)
            total += source.n_events
            if start < source.n_events or not source.n_events:
                spans.append(
                    Span(
                        location, start * bool(source.n_events), min(source.n_events, start + limit)
                    )
                )
                limit -= spans[-1].stop - spans[-1].start
                if limit == 0:
                    break
    if skip and skip >= total:
        raise RecoError(f"the first event is to be {skip}, but the input has only {total}")
    return spans


def batches(first: Source, spans: list[Span], size: int = 0) -> Iterator[Batch]:
    """Each batch is valid until the next is asked for. `size` 0 follows the size of the events."""
    for span in spans:
        with opened(span.location, first) as source:
            for batch in read_span(source, span, size):
                yield batch
                batch.collections = {}  # they refer back to it, which would keep them in memory


def read_span(source: Source, span: Span, size: int = 0) -> Iterator[Batch]:
    step = size or max(1, min(BATCH_EVENTS, BATCH_BYTES * source.n_events // source.file.size))
    for start in range(span.start, span.stop, step):
        yield source.read(start, min(start + step, span.stop))


@contextmanager
def opened(location: str, first: Source) -> Iterator[Source]:
    """Only the first file stays open, so a job can have any number of inputs."""
    if location == first.location:
        yield first
        return
    source = open_source(location)
    try:
        yield source
    finally:
        source.file.close()
