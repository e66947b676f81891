// SPDX-License-Identifier: Apache-2.0
// The loops over events that ROOT's interpreter runs for root_process.py. They know no data type.

namespace k4dnnreco {

/// The entries of a new branch in turn: from a spool (see writer.py), or from JSON values.
struct Added {
  std::string name, type;
  TClass* cls;
  void* object;
  FILE* spool;
  std::vector<std::string> values;
  std::vector<Long64_t> sizes;
  std::size_t place = 0;

  /// Load the next entry into `object`. The last value is repeated.
  void next() {
    if (!spool) {
      if (place < values.size()) {
        object = TBufferJSON::ConvertFromJSONAny(values[place++].c_str(), &cls);
      }
      return;
    }
    while (place == sizes.size()) {
      Long64_t events;
      read(&events, sizeof events);
      sizes.resize(events);
      read(sizes.data(), events * sizeof events);
      place = 0;
    }
    // ROOT itself treats a vector of plain structs without a dictionary as a vector of bytes.
    auto& bytes = *static_cast<std::vector<char>*>(object);
    bytes.resize(sizes[place++]);
    read(bytes.data(), bytes.size());
  }

  void read(void* into, std::size_t size) {
    if (fread(into, 1, size, spool) != size) {
      throw std::runtime_error("the spool of " + name + " ends early");
    }
  }
};

struct Copied {
  std::string path;
  Long64_t start, stop;
};

/// A table of the output. See TableOrder in orders.py.
struct Table {
  TFile* output;
  std::string name;
  Long64_t entries;
  std::vector<std::string> dropped;
  std::vector<Copied> copied;
  std::vector<Added> added;

  Table(TFile* file, const char* table, Long64_t count) : output(file), name(table), entries(count) {}
  void drop(const char* branch) { dropped.push_back(branch); }
  void copy(const char* path, Long64_t start, Long64_t stop) { copied.push_back({path, start, stop}); }
  void add(const char* branch, const char* type, const char* spool, const char* parseAs) {
    auto* cls = TClass::GetClass(*parseAs ? parseAs : type);
    added.push_back({branch, type, cls, cls->New(), *spool ? fopen(spool, "rb") : nullptr});
  }
  void addValue(const char* json) { added.back().values.push_back(json); }
  void write();
};

} // namespace k4dnnreco
