# SPDX-License-Identifier: Apache-2.0
"""Opening an input file of any kind."""

from k4dnnreco.errors import RecoError
from k4dnnreco.io.delphes import DelphesSource
from k4dnnreco.io.podio import PodioSource
from k4dnnreco.io.rootfile import RootFile
from k4dnnreco.io.source import Source


def open_source(location: str) -> Source:
    """Open a podio or native Delphes file, by path or URL."""
    file = RootFile(location)
    if "events" in file.table_names:
        return PodioSource(file)
    if "Delphes" in file.table_names:
        return DelphesSource(file)
    if "podio_metadata" in file.table_names:
        raise RecoError(f"{location} is a podio file without an 'events' category")
    content = ", ".join(list(file.classes)[:5]) or "nothing, as after a job that did not finish"
    raise RecoError(f"{location} is neither a podio nor a Delphes file: it holds {content}")
