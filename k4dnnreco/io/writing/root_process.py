# SPDX-License-Identifier: Apache-2.0
"""Carries out the orders in a JSON file with ROOT. It is run as a script, and imports none of ours."""

import json
import sys
from pathlib import Path
from typing import Any

import ROOT

Order = dict[str, Any]
COMPRESSION = 101  # zlib, as podio writes


def main(orders: Order) -> None:
    ROOT.PyConfig.DisableRootLogon = ROOT.PyConfig.IgnoreCommandLineOptions = True
    ROOT.PyConfig.StartGUIThread = False
    # On a Key4hep stack ROOT would load today's EDM4hep for the names in the file.
    ROOT.gInterpreter.SetClassAutoLoading(0)
    ROOT.gInterpreter.SetClassAutoparsing(0)
    here = Path(__file__).parent
    loops = (here / ("fill_rntuple.h" if orders["is_rntuple"] else "fill_tree.h")).read_text()
    if not ROOT.gInterpreter.Declare(
        (here / "entries.h").read_text() + loops + orders["declarations"]
    ):
        sys.exit("ROOT does not accept the input's types")
    output = ROOT.TFile(orders["output"], "RECREATE", "", COMPRESSION)
    for order in orders["tables"]:
        table = ROOT.k4dnnreco.Table(output, order["name"], order["entries"])
        for name in order["dropped"]:
            table.drop(name)
        for path, start, stop in order["copied"]:
            table.copy(path, start, stop)
        for branch in order["added"]:
            table.add(branch["name"], branch["type"], branch["spool"])
            for value in branch["values"]:
                table.addValue(json.dumps(value, ensure_ascii=False))
        table.write()
    for path, names in orders["others"].items():
        for name in names:
            source = ROOT.TFile(path)
            output.WriteTObject(source.Get(name), name)
    output.Close()
    if output.TestBit(ROOT.TFile.kWriteError):
        sys.exit("ROOT could not finish the file")


if __name__ == "__main__":
    main(json.loads(Path(sys.argv[1]).read_text()))
