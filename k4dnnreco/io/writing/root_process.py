# SPDX-License-Identifier: Apache-2.0
"""Carries out the JSON orders on its standard input. This script imports nothing of ours."""

import json
import os
import sys
from pathlib import Path
from typing import Any

import ROOT

Order = dict[str, Any]
COMPRESSION = 101  # zlib, as podio writes


def main(orders: Order, path: Path) -> None:
    ROOT.PyConfig.DisableRootLogon = ROOT.PyConfig.IgnoreCommandLineOptions = True
    ROOT.PyConfig.StartGUIThread = False
    ROOT.gSystem.Load("libROOTNTuple" if orders["is_rntuple"] else "libTree")
    # On a Key4hep stack ROOT would load today's EDM4hep for the names in the file.
    ROOT.gInterpreter.SetClassAutoLoading(0)
    ROOT.gInterpreter.SetClassAutoparsing(0)
    here = Path(__file__).resolve().parent
    loops = (here / ("fill_rntuple.h" if orders["is_rntuple"] else "fill_tree.h")).read_text()
    if not ROOT.gInterpreter.Declare(
        (here / "entries.h").read_text() + loops + orders["declarations"]
    ):
        raise RuntimeError("ROOT does not accept the input's types")
    os.chdir(path.parent)  # a file keeps the name that it was opened by
    output = ROOT.TFile(path.name, "UPDATE" if orders["update"] else "RECREATE", "", COMPRESSION)
    for order in orders["tables"]:
        table = ROOT.k4dnnreco.Table(output, order["name"], order["entries"])
        for name in order["dropped"]:
            table.drop(name)
        for part in order["copied"]:
            table.copy(*part)
        for branch in order["added"]:
            table.add(branch["name"], branch["type"], branch["spool"])
            for value in branch["values"]:
                table.addValue(json.dumps(value, ensure_ascii=False))
        table.write()
    for location, names in orders["others"].items():
        for name in names:
            source = ROOT.TFile(location)
            output.WriteTObject(source.Get(name), name)
    output.Close()
    if output.TestBit(ROOT.TFile.kWriteError):
        raise RuntimeError("ROOT could not finish the file")


if __name__ == "__main__":
    try:
        main(json.load(sys.stdin), Path(sys.argv[1]))
    except Exception as error:
        sys.exit(f"k4dnnreco: {' '.join(str(error).split())}")
