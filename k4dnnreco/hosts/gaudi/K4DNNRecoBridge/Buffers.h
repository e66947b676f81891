// SPDX-License-Identifier: Apache-2.0
// Any podio collection as raw bytes, and back. The order is always: the objects, each relation,
// each vector member. A subset collection has one buffer, of references.
#ifndef K4DNNRECO_BUFFERS_H
#define K4DNNRECO_BUFFERS_H

#include <podio/CollectionBase.h>

#include <memory>
#include <span>
#include <string>
#include <vector>

namespace k4dnnreco {

using Bytes = std::span<const char>;

struct Description {
  const char* type;
  const char* dataType;
  unsigned version;
  int isSubset;
};

/// The JSON definition of the datamodel that has a collection type, or "{}". This loads its library.
std::string_view definitionOf(const char* type);

/// Views that live as long as the collection. All that it points at must have an ID by now.
std::vector<Bytes> toBuffers(podio::CollectionBase& collection);

/// A new collection, whose relations are still to be resolved with setReferences.
std::unique_ptr<podio::CollectionBase> fromBuffers(const Description& description, std::span<const Bytes> buffers);

} // namespace k4dnnreco

#endif
