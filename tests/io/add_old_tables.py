# SPDX-License-Identifier: Apache-2.0
"""Gives the trimmed winter2023 file the tables of podio 0.16, with or without Frames."""

import shutil
import sys

import ROOT

source, target, tree_name = sys.argv[1:]
shutil.copyfile(source, target)
ROOT.gInterpreter.SetClassAutoLoading(0)
ROOT.gInterpreter.SetClassAutoparsing(0)
ROOT.gInterpreter.Declare("""
namespace podio {
struct CollectionIDTable { std::vector<int> m_collectionIDs; std::vector<std::string> m_names; };
}
void addTables(const char* path, const char* name, const char* idBranch, const char* typeBranch) {
  auto* ids = new podio::CollectionIDTable{{3, 5, 6, 7, 8, 12, 13, 14, 15},
      {"ParticleIDs", "TrackerHits", "EFlowTrack", "CalorimeterHits", "Particle", "EFlowPhoton",
       "EFlowNeutralHadron", "Jet", "ReconstructedParticles"}};
  auto* types = new std::vector<std::tuple<int, std::string, bool>>{
      {14, "edm4hep::ReconstructedParticleCollection", false},
      {15, "edm4hep::ReconstructedParticleCollection", false}};
  TFile file(path, "UPDATE");
  TTree tree(name, "");
  tree.Bronch(idBranch, "podio::CollectionIDTable", &ids);
  tree.Bronch(typeBranch, "vector<tuple<int,string,bool> >", &types);
  tree.Fill();
  tree.Write();
}
""")
is_frame = tree_name == "podio_metadata"
ids, types = (
    ("events___idTable", "events___CollectionTypeInfo")
    if is_frame
    else ("CollectionIDs", "CollectionTypeInfo")
)
ROOT.addTables(target, tree_name, ids, types)
