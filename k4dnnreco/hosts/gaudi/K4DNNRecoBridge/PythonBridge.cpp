// SPDX-License-Identifier: Apache-2.0
// The one Gaudi algorithm behind every Python algorithm. It knows no physics and no data type.
#include "Native.h"

#include <mutex>

namespace k4dnnreco {

class PythonBridge final : public Gaudi::Algorithm {
public:
  PythonBridge(const std::string& name, ISvcLocator* locator) : Algorithm(name, locator) {
    setProperty("Cardinality", 1).ignore();
  }

  /// A Python algorithm keeps counters and buffers, so it sees one event at a time.
  bool isReEntrant() const override { return false; }

  StatusCode initialize() override {
    if (!Py_IsInitialized()) {
      error() << "Python algorithms need a job that is started from Python, as by k4run" << endmsg;
      return StatusCode::FAILURE;
    }
    return Algorithm::initialize().andThen([&] {
      return inPython([&] {
        const auto module = py::own(PyImport_ImportModule("k4dnnreco.hosts.gaudi.adapter"));
        const auto native = makeNative(m_session);
        m_adapter = py::own(PyObject_CallMethod(module.get(), "Adapter", "sO", name().c_str(), native.get())).release();
        return py::own(PyObject_CallMethod(m_adapter, "initialize", nullptr));
      });
    });
  }

  StatusCode execute(const EventContext&) const override {
    const std::lock_guard alone(s_mutex); // before Python's lock, which a waiting thread must not hold
    if (!m_adapter) { // after another's failure, the threaded loop finalises with events in flight
      return StatusCode::FAILURE;
    }
    return inPython([&] {
      EventStore store(eventSvc());
      const auto names = store.names() == m_names ? py::own(Py_NewRef(Py_None)) : py::list(store.names(), py::text);
      m_names = store.names();
      m_session.store = &store;
      auto* result = PyObject_CallMethod(m_adapter, "execute", "(O)", names.get());
      m_session.store = nullptr;
      return py::own(result);
    });
  }

  StatusCode finalize() override {
    const std::lock_guard alone(s_mutex);
    return inPython([&] {
             const py::Object adapter(std::exchange(m_adapter, nullptr));
             return py::own(adapter ? PyObject_CallMethod(adapter.get(), "finalize", nullptr) : Py_NewRef(Py_True));
           })
        .andThen([&] { return Algorithm::finalize(); });
  }

private:
  /// The adapter logs its own exceptions, and returns whether all went well.
  template <typename Call>
  StatusCode inPython(Call call) const {
    const py::Lock lock;
    try {
      return StatusCode(call().get() == Py_True);
    } catch (const py::Error&) {
      PyErr_Print();
      error() << "cannot call the Python side of this algorithm" << endmsg;
      return StatusCode::FAILURE;
    }
  }

  PyObject* m_adapter = nullptr; // owned, but only ever released under Python's lock
  mutable Session m_session{this};
  mutable std::vector<std::string> m_names; // those that Python was last told
  // Python algorithms run one at a time, since libraries such as numba set themselves up unguarded.
  inline static std::mutex s_mutex;
};

} // namespace k4dnnreco

DECLARE_COMPONENT_WITH_ID(k4dnnreco::PythonBridge, "K4DNNRecoPythonBridge")
