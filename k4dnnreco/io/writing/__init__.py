# SPDX-License-Identifier: Apache-2.0
"""Writing the output.

New branches are spooled to disk as the job runs. At its end ROOT, in a process of its own, copies
the input's baskets and adds them.
"""

from k4dnnreco.chain import Chain
from k4dnnreco.io.inputs import Span
from k4dnnreco.io.podio import PodioSource
from k4dnnreco.io.selection import Selection
from k4dnnreco.io.source import Source
from k4dnnreco.io.staging import Staging
from k4dnnreco.io.writing.converting import ConvertingWriter
from k4dnnreco.io.writing.extending import ExtendingWriter
from k4dnnreco.io.writing.writer import Writer


def open_writer(
    first: Source, spans: list[Span], chain: Chain, selection: Selection, staging: Staging
) -> Writer:
    """The output keeps the input's layout, unless that is a native Delphes or an obsolete one."""
    if isinstance(first, PodioSource) and (first.is_winter2023 or not first.is_old):
        return ExtendingWriter(first, spans, chain, selection, staging)
    return ConvertingWriter(first, chain, selection, staging)
