# SPDX-License-Identifier: Apache-2.0
"""k4dnnreco run OPTIONS [flags]"""

import uproot

from k4dnnreco.errors import RecoError
from k4dnnreco.hosts import standalone


def main(argv: list[str]) -> None:
    if argv in (["-h"], ["--help"]):
        argv = ["reco.py", *argv]
    if not argv or argv[0].startswith("-"):
        raise RecoError(
            "name the options file first, as in: k4dnnreco run reco.py --IOSvc.Input ..."
        )
    # This is faster than zlib. The setting is global, so a notebook keeps its own.
    uproot.compression._DecompressZLIB.library = "deflate"
    standalone.run(argv[0], argv[1:])
