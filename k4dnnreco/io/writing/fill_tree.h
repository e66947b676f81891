// SPDX-License-Identifier: Apache-2.0

void k4dnnreco::Table::write() {
  TTree::SetMaxTreeSize(TTree::kMaxEntries); // or ROOT would go on in a second file
  TTree* tree = nullptr;
  for (auto& part : copied) {
    TFile file(part.path.c_str());
    auto* source = static_cast<TTree*>(file.Get(name.c_str()));
    for (auto& branch : dropped) {
      if (auto* found = source->GetListOfBranches()->FindObject(branch.c_str())) {
        source->GetListOfBranches()->Remove(found);
        for (TIter leaves(source->GetListOfLeaves()); auto* leaf = static_cast<TLeaf*>(leaves());) {
          if (leaf->GetBranch()->GetMother() == found) {
            source->GetListOfLeaves()->Remove(leaf);
          }
        }
      }
    }
    source->GetListOfBranches()->Compress();
    source->GetListOfLeaves()->Compress();
    if (source->GetNbranches() == 0) {
      continue;
    }
    output->cd();
    if (!tree) {
      tree = source->CloneTree(0);
    }
    if (part.start == 0 && part.stop == source->GetEntries()) {
      tree->CopyEntries(source, -1, "fast"); // whole baskets, as they are
    } else {
      source->CopyAddresses(tree);
      for (auto entry = part.start; entry < part.stop; ++entry) {
        source->GetEntry(entry);
        tree->Fill();
      }
    }
    source->CopyAddresses(tree, /*undo*/ true);
  }
  output->cd();
  if (tree && tree->GetEntries() != entries) {
    throw std::runtime_error("ROOT copied only a part of " + name);
  }
  if (!tree) {
    tree = new TTree(name.c_str(), (name + " data tree").c_str());
    tree->SetEntries(entries);
  }
  for (auto& source : added) {
    auto* branch = tree->Bronch(source.name.c_str(), source.type.c_str(), &source.object);
    for (Long64_t entry = 0; entry < entries; ++entry) {
      source.next();
      branch->BackFill();
    }
  }
  tree->Write(nullptr, TObject::kOverwrite);
  tree->ResetBranchAddresses();
}
