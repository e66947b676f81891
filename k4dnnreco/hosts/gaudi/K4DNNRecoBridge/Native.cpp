// SPDX-License-Identifier: Apache-2.0
#include "Native.h"

#include "Buffers.h"

#include <GaudiKernel/AppReturnCode.h>
#include <GaudiKernel/ConcurrencyFlags.h>
#include <GaudiKernel/IAlgManager.h>
#include <GaudiKernel/IDataHandleHolder.h>
#include <GaudiKernel/IEventProcessor.h>
#include <k4FWCore/IMetadataSvc.h>

#include <TError.h>

#include <atomic>
#include <set>

namespace k4dnnreco {
namespace {

  template <typename... Targets>
  void parse(PyObject* arguments, const char* format, Targets*... targets) {
    if (!PyArg_ParseTuple(arguments, format, targets...)) {
      throw py::Error{};
    }
  }

  EventStore& storeOf(Session& session) {
    if (!session.store) {
      throw std::runtime_error("an event's collections cannot be read once the event is over");
    }
    return *session.store;
  }

  SmartIF<IMetadataSvc> metadataOf(Session& session) {
    auto service = session.algorithm->service<IMetadataSvc>("MetadataSvc");
    if (!service) {
      throw std::runtime_error("there is no MetadataSvc");
    }
    return service;
  }

  PyObject* fetch(Session& session, PyObject* arguments) {
    const char* name;
    parse(arguments, "s", &name);
    auto& collection = storeOf(session).at(name);
    const auto buffers = py::list(toBuffers(collection),
                                  [](Bytes bytes) { return PyBytes_FromStringAndSize(bytes.data(), bytes.size()); });
    return Py_BuildValue("NNO", py::text(collection.getTypeName()), PyBool_FromLong(collection.isSubsetCollection()),
                         buffers.get());
  }

  PyObject* put(Session& session, PyObject* arguments) {
    PyObject* outputs;
    parse(arguments, "O", &outputs);
    auto& store = storeOf(session);
    std::vector<podio::CollectionBase*> made;
    for (auto* output : py::items(outputs)) {
      const char* name;
      Description what;
      PyObject* list;
      parse(output, "(sssIp)O", &name, &what.type, &what.dataType, &what.version, &what.isSubset, &list);
      std::vector<Bytes> buffers;
      for (auto* item : py::items(list)) {
        char* data;
        Py_ssize_t size;
        if (PyBytes_AsStringAndSize(item, &data, &size) < 0) {
          throw py::Error{};
        }
        buffers.emplace_back(data, size);
      }
      auto collection = fromBuffers(what, buffers);
      made.push_back(collection.get());
      store.add(name, std::move(collection));
    }
    for (auto* collection : made) { // only now, since they may point at one another
      collection->setReferences(&store);
    }
    Py_RETURN_NONE;
  }

  PyObject* definition(Session&, PyObject* arguments) {
    const char* type;
    parse(arguments, "s", &type);
    return py::text(definitionOf(type));
  }

  PyObject* upstream(Session& session, PyObject*) {
    std::set<std::string> names;
    for (auto* other : session.algorithm->serviceLocator()->as<IAlgManager>()->getAlgorithms()) {
      const auto* holder = dynamic_cast<const IDataHandleHolder*>(other);
      if (holder && other->FSMState() >= Gaudi::StateMachine::INITIALIZED) {
        for (const auto& id : holder->outputDataObjs()) {
          names.insert(id.key().substr(id.key().rfind('/') + 1));
        }
      }
    }
    return py::list(names, py::text).release();
  }

  PyObject* depend(Session& session, PyObject* arguments) {
    const char* name;
    int writes;
    parse(arguments, "sp", &name, &writes);
    session.algorithm->addDependency(DataObjID(name),
                                     writes ? Gaudi::DataHandle::Writer : Gaudi::DataHandle::Reader);
    Py_RETURN_NONE;
  }

  PyObject* getParameter(Session& session, PyObject* arguments) {
    const char* key;
    parse(arguments, "s", &key);
    PyObject* found = nullptr;
    const auto tryAs = [&]<typename T>(T, auto convert) {
      const auto values = metadataOf(session)->template get<std::vector<T>>(key);
      if (!found && values) {
        found = py::list(*values, convert).release();
      }
    };
    tryAs(std::string(), py::text);
    tryAs(int(), PyLong_FromLong);
    tryAs(float(), PyFloat_FromDouble);
    tryAs(double(), PyFloat_FromDouble);
    return found ? found : Py_NewRef(Py_None);
  }

  PyObject* putParameter(Session& session, PyObject* arguments) {
    const char *key, *kind;
    PyObject* list;
    parse(arguments, "ssO", &key, &kind, &list);
    const auto putAs = [&]<typename T>(T, auto convert) {
      std::vector<T> values;
      for (auto* item : py::items(list)) {
        values.emplace_back(convert(item));
      }
      if (PyErr_Occurred()) {
        throw py::Error{};
      }
      metadataOf(session)->put(key, values); // which replaces what a dropped collection left behind
    };
    if (kind == std::string_view("Int")) {
      putAs(int(), PyLong_AsLong);
    } else if (kind == std::string_view("Double")) {
      putAs(double(), PyFloat_AsDouble);
    } else {
      putAs(std::string(), py::view);
    }
    Py_RETURN_NONE;
  }

  /// podio carries on after ROOT has failed to read or write, so we listen to ROOT ourselves.
  std::atomic<bool> inputOutputFailed = false;
  ErrorHandlerFunc_t nextHandler = nullptr;

  void noteError(int level, Bool_t abort, const char* location, const char* message) {
    for (const auto* prefix : {"TBasket", "TBranch", "TBuffer", "TFile", "TKey", "TTree"}) {
      if (level >= kError && location && std::string_view(location).starts_with(prefix)) {
        inputOutputFailed = true;
      }
    }
    nextHandler(level, abort, location, message);
  }

  PyObject* fault(Session& session, PyObject*) {
    if (inputOutputFailed) {
      return py::text("ROOT could not read or write a file: the input is damaged, or the disk is full");
    }
    return py::text(session.algorithm->msgSvc()->messageCount(MSG::FATAL) ? "another component has failed" : "");
  }

  PyObject* fail(Session& session, PyObject*) {
    auto application = session.algorithm->serviceLocator()->as<IProperty>();
    // Forced, since the end of the input may have set a code that passes for success.
    Gaudi::setAppReturnCode(application, Gaudi::ReturnCode::AlgorithmFailure, /*force*/ true).ignore();
    const bool isThreaded = Gaudi::Concurrency::ConcurrencyFlags::numThreads() > 0;
    if (isThreaded) {
      application.as<IEventProcessor>()->stopRun().ignore();
    }
    return PyBool_FromLong(isThreaded);
  }

  PyObject* log(Session& session, PyObject* arguments) {
    int level;
    const char* text;
    parse(arguments, "is", &level, &text);
    session.algorithm->msgStream(static_cast<MSG::Level>(level)) << text << endmsg;
    Py_RETURN_NONE;
  }

  template <PyObject* (*function)(Session&, PyObject*)>
  constexpr PyMethodDef method(const char* name) {
    const auto call = [](PyObject* capsule, PyObject* arguments) {
      return py::exported(
          [&] { return function(*static_cast<Session*>(PyCapsule_GetPointer(capsule, nullptr)), arguments); });
    };
    return {name, call, METH_VARARGS, nullptr};
  }

  PyMethodDef methods[] = {method<fetch>("fetch"),
                           method<put>("put"),
                           method<definition>("definition"),
                           method<upstream>("upstream"),
                           method<depend>("depend"),
                           method<getParameter>("get_parameter"),
                           method<putParameter>("put_parameter"),
                           method<fault>("fault"),
                           method<fail>("fail"),
                           method<log>("log")};

} // namespace

py::Object makeNative(Session& session) {
  if (!nextHandler) {
    nextHandler = SetErrorHandler(noteError);
  }
  auto native = py::own(PyModule_New("native"));
  const auto capsule = py::own(PyCapsule_New(&session, nullptr, nullptr));
  for (auto& definition : methods) {
    const auto function = py::own(PyCFunction_New(&definition, capsule.get()));
    if (PyObject_SetAttrString(native.get(), definition.ml_name, function.get()) < 0) {
      throw py::Error{};
    }
  }
  return native;
}

} // namespace k4dnnreco
