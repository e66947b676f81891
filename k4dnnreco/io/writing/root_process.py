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
    ROOT.gSystem.Load("libTree")
    if orders["is_rntuple"]:
        ROOT.gSystem.Load("libROOTNTuple")
    if orders["others"]:
        ROOT.gSystem.Load("libHist")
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
            table.add(branch["name"], branch["type"], branch["spool"], branch["parse_as"])
            for value in branch["values"]:
                table.addValue(json.dumps(value, ensure_ascii=False))
        table.write()
    if names := orders["others"]:
        sources = [ROOT.TFile(location) for location in orders["others_from"]]
        ROOT.gInterpreter.SetClassAutoLoading(1)  # histograms and the like need their libraries
        merge(names, sources, output)
    output.Close()
    if output.TestBit(ROOT.TFile.kWriteError):
        raise RuntimeError("ROOT could not finish the file")


def merge(names: list[str], sources: list[Any], target: Any) -> None:
    """As hadd does: add up what can be, such as FCC's `eventsProcessed`, else keep the first."""
    for name in names:
        first, *rest = (source.Get(name) for source in sources if source.GetKey(name))
        others = ROOT.TList()
        for other in rest:
            others.Add(other)
        target.cd()
        if isinstance(first, ROOT.TDirectory):
            folders = [first, *rest]
            keys = (key.GetName() for folder in folders for key in folder.GetListOfKeys())
            merge(list(dict.fromkeys(keys)), folders, target.mkdir(name))
        elif isinstance(first, ROOT.TTree):
            tree = first.CloneTree(-1, "fast")
            tree.Merge(others, "fast")
            tree.Write(name)
        elif isinstance(first, ROOT.TObject):
            if rest and hasattr(first, "Merge"):
                first.Merge(others)
            target.WriteTObject(first, name)
        else:
            raise RuntimeError(f"the input's {name} is of a kind that cannot be copied")


if __name__ == "__main__":
    try:
        main(json.load(sys.stdin), Path(sys.argv[1]))
    except Exception as error:
        sys.exit(f"k4dnnreco: {' '.join(str(error).split())}")
