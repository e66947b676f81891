// SPDX-License-Identifier: Apache-2.0

#include <ROOT/RNTupleReader.hxx>
#include <ROOT/RNTupleWriter.hxx>

void k4dnnreco::Table::write() {
  auto model = ROOT::RNTupleModel::CreateBare();
  auto addField = [&](const std::string& field, const std::string& type) {
    model->AddField(ROOT::RFieldBase::Create(field, type).Unwrap());
  };
  std::vector<std::string> kept;
  if (!copied.empty()) {
    auto reader = ROOT::RNTupleReader::Open(name, copied[0].path);
    for (const auto& field : reader->GetDescriptor().GetTopLevelFields()) {
      if (std::find(dropped.begin(), dropped.end(), field.GetFieldName()) == dropped.end()) {
        kept.push_back(field.GetFieldName());
        addField(field.GetFieldName(), field.GetTypeName());
      }
    }
  }
  for (auto& source : added) {
    addField(source.name, source.type);
  }
  auto writer = ROOT::RNTupleWriter::Append(std::move(model), name, *output);
  auto entry = writer->CreateEntry();
  auto fill = [&] {
    for (auto& source : added) {
      source.next();
      entry->BindRawPtr(source.name, source.object);
    }
    writer->Fill(*entry);
  };
  for (auto& part : copied) { // an RNTuple cannot be given more fields without rewriting it
    auto reader = ROOT::RNTupleReader::Open(name, part.path);
    auto input = reader->CreateEntry();
    for (auto& field : kept) {
      entry->BindValue(field, input->GetPtr<void>(field));
    }
    for (auto number = part.start; number < part.stop; ++number) {
      reader->LoadEntry(number, *input);
      fill();
    }
  }
  for (Long64_t number = 0; copied.empty() && number < entries; ++number) {
    fill();
  }
  writer->CommitDataset();
}
