// SPDX-License-Identifier: Apache-2.0
// The cache here is guarded by Python's lock, which every caller holds.
#include "Buffers.h"

#include <podio/CollectionBufferFactory.h>
#include <podio/CollectionBuffers.h>
#include <podio/DatamodelRegistry.h>
#include <podio/ObjectID.h>

#include <TClass.h>
#include <TVirtualCollectionProxy.h>

#include <cstring>
#include <map>
#include <stdexcept>
#include <utility>

namespace k4dnnreco {
namespace {

  /// ROOT's access to a std::vector whose item type is known only by name.
  TVirtualCollectionProxy& vectorOf(std::string_view item) {
    static std::map<std::string, TVirtualCollectionProxy*, std::less<>> proxies;
    if (const auto found = proxies.find(item); found != proxies.end()) {
      return *found->second;
    }
    const auto name = "vector<" + std::string(item) + ">";
    const auto* cls = TClass::GetClass(name.c_str());
    if (!cls || !cls->GetCollectionProxy()) {
      throw std::runtime_error("there is no ROOT dictionary for " + name);
    }
    return *(proxies[std::string(item)] = cls->GetCollectionProxy()->Generate());
  }

  Bytes bytesOf(std::string_view item, void* vector) {
    auto& proxy = vectorOf(item);
    TVirtualCollectionProxy::TPushPop use(&proxy, vector);
    const std::size_t size = proxy.Size();
    return size ? Bytes(static_cast<const char*>(proxy.At(0)), size * proxy.GetIncrement()) : Bytes();
  }

  void assign(std::string_view item, void* vector, Bytes bytes) {
    auto& proxy = vectorOf(item);
    if (bytes.size() % proxy.GetIncrement() != 0) {
      throw std::runtime_error(std::string(item) + " does not have the size that its datamodel defines");
    }
    if (!bytes.empty()) {
      TVirtualCollectionProxy::TPushPop use(&proxy, vector);
      proxy.Commit(proxy.Allocate(bytes.size() / proxy.GetIncrement(), true));
      std::memcpy(proxy.At(0), bytes.data(), bytes.size());
    }
  }

} // namespace

std::string_view definitionOf(const char* type) {
  auto* cls = TClass::GetClass(type);
  if (!cls || !cls->IsLoaded()) {
    return "{}";
  }
  const std::unique_ptr<podio::CollectionBase> empty(static_cast<podio::CollectionBase*>(cls->New()));
  return podio::DatamodelRegistry::instance().getDatamodelDefinition(empty->getDatamodelRegistryIndex());
}

std::vector<Bytes> toBuffers(podio::CollectionBase& collection) {
  collection.prepareForWrite();
  const auto buffers = collection.getBuffers();
  const bool isFull = !collection.isSubsetCollection();
  std::vector<Bytes> result;
  if (isFull) {
    result.push_back(bytesOf(collection.getDataTypeName(), buffers.vecPtr));
  }
  if (buffers.references) {
    for (const auto& ids : *buffers.references) {
      result.emplace_back(reinterpret_cast<const char*>(ids->data()), ids->size() * sizeof(podio::ObjectID));
    }
  }
  if (isFull && buffers.vectorMembers) {
    for (const auto& [item, address] : *buffers.vectorMembers) {
      result.push_back(bytesOf(item, *static_cast<void**>(address))); // for writing, podio adds a pointer
    }
  }
  return result;
}

std::unique_ptr<podio::CollectionBase> fromBuffers(const Description& description, std::span<const Bytes> sources) {
  const std::string type = description.type;
  const bool isSubset = description.isSubset;
  auto created = podio::CollectionBufferFactory::instance().createBuffers(type, description.version, isSubset);
  if (!created) {
    throw std::runtime_error("no loaded datamodel has the type " + type);
  }
  auto& buffers = *created;
  const auto next = [&] {
    if (sources.empty()) {
      throw std::runtime_error("too few buffers for a " + type);
    }
    return std::exchange(sources, sources.subspan(1)).front();
  };
  if (!isSubset) {
    assign(description.dataType, buffers.data, next());
  }
  if (buffers.references) {
    for (auto& ids : *buffers.references) {
      const auto bytes = next();
      const auto* first = reinterpret_cast<const podio::ObjectID*>(bytes.data());
      ids->assign(first, first + bytes.size() / sizeof(podio::ObjectID));
    }
  }
  if (!isSubset && buffers.vectorMembers) {
    for (const auto& [item, vector] : *buffers.vectorMembers) {
      assign(item, vector, next());
    }
  }
  auto collection = buffers.createCollection(buffers, isSubset);
  collection->prepareAfterRead();
  return collection;
}

} // namespace k4dnnreco
