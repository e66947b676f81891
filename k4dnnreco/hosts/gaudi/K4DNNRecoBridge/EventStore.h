// SPDX-License-Identifier: Apache-2.0
// One event's podio collections in Gaudi's event store.
#ifndef K4DNNRECO_EVENTSTORE_H
#define K4DNNRECO_EVENTSTORE_H

#include <GaudiKernel/AnyDataWrapper.h>
#include <GaudiKernel/IDataManagerSvc.h>
#include <GaudiKernel/IDataProviderSvc.h>
#include <GaudiKernel/IRegistry.h>
#include <GaudiKernel/SmartIF.h>
#include <k4FWCore/DataWrapper.h>
#include <podio/CollectionIDTable.h>
#include <podio/ICollectionProvider.h>

#include <algorithm>
#include <limits>
#include <stdexcept>

namespace k4dnnreco {

inline const std::string eventRoot = "/Event";

class EventStore final : public podio::ICollectionProvider {
public:
  /// Gives an ID to every collection that lacks one.
  ///
  /// A collection made in this job gets its ID only when it is written, and prepareForWrite keeps
  /// its first result. So without this, reading a collection would spoil its relations for good.
  explicit EventStore(SmartIF<IDataProviderSvc> service) : m_service(std::move(service)) {
    std::vector<IRegistry*> leaves;
    DataObject* root = nullptr;
    m_service->retrieveObject(eventRoot, root).orThrow("there is no " + eventRoot, "k4dnnreco");
    m_service.as<IDataManagerSvc>()->objectLeaves(root, leaves).orThrow("cannot list the event", "k4dnnreco");
    for (const auto* leaf : leaves) {
      if (auto* collection = collectionIn(leaf->object())) {
        remember(leaf->name().substr(1), collection);
      }
    }
  }

  const std::vector<std::string>& names() const { return m_names; }

  podio::CollectionBase& at(std::string_view name) const {
    const auto place = std::ranges::find(m_names, name);
    auto& collection = *m_collections.at(place - m_names.begin());
    if (collection.getID() != idOf(*place)) {
      throw std::runtime_error("the ID of " + *place + " is not the hash of its name");
    }
    return collection;
  }

  void add(const std::string& name, std::unique_ptr<podio::CollectionBase> collection) {
    remember(name, collection.get());
    auto wrapper = std::make_unique<Wrapper>(std::move(collection));
    if (m_service->registerObject(eventRoot + "/" + name, wrapper.get()).isFailure()) {
      throw std::runtime_error("the collection " + name + " already exists");
    }
    wrapper.release();
  }

  bool get(uint32_t id, podio::CollectionBase*& collection) const override {
    const auto found = std::ranges::find(m_collections, id, &podio::CollectionBase::getID);
    collection = found == m_collections.end() ? nullptr : *found;
    return collection != nullptr;
  }

private:
  using Wrapper = AnyDataWrapper<std::unique_ptr<podio::CollectionBase>>;

  static uint32_t idOf(const std::string& name) { return podio::CollectionIDTable().add(name); }

  static podio::CollectionBase* collectionIn(DataObject* object) {
    if (auto* wrapper = dynamic_cast<Wrapper*>(object)) {
      return wrapper->getData().get();
    }
    auto* handled = dynamic_cast<DataWrapperBase*>(object); // from algorithms with a DataHandle
    return handled ? const_cast<podio::CollectionBase*>(handled->collectionBase()) : nullptr;
  }

  void remember(std::string name, podio::CollectionBase* collection) {
    if (const auto id = collection->getID(); id == 0 || id == std::numeric_limits<uint32_t>::max()) {
      collection->setID(idOf(name));
    }
    m_names.push_back(std::move(name));
    m_collections.push_back(collection);
  }

  SmartIF<IDataProviderSvc> m_service;
  std::vector<std::string> m_names;
  std::vector<podio::CollectionBase*> m_collections;
};

} // namespace k4dnnreco

#endif
