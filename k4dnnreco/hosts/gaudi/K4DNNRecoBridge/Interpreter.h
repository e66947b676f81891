// SPDX-License-Identifier: Apache-2.0
// Owning references, the lock and the errors of Python's C interface.
#ifndef K4DNNRECO_INTERPRETER_H
#define K4DNNRECO_INTERPRETER_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace k4dnnreco::py {

/// k4run releases the interpreter's lock before the event loop, so each entry takes it.
class Lock {
public:
  Lock() : m_state(PyGILState_Ensure()) {}
  ~Lock() { PyGILState_Release(m_state); }
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;

private:
  PyGILState_STATE m_state;
};

/// Thrown while a Python exception is pending.
struct Error {};

struct Release {
  void operator()(PyObject* object) const { Py_DECREF(object); }
};
using Object = std::unique_ptr<PyObject, Release>;

/// Takes the new reference that a call returned, or throws if the call failed.
inline Object own(PyObject* object) {
  if (!object) {
    throw Error{};
  }
  return Object(object);
}

inline std::string_view view(PyObject* text) {
  Py_ssize_t size;
  const char* data = PyUnicode_AsUTF8AndSize(text, &size);
  if (!data) {
    throw Error{};
  }
  return {data, static_cast<std::size_t>(size)};
}

/// A view of a list's items.
inline std::vector<PyObject*> items(PyObject* list) {
  if (!PyList_Check(list)) {
    throw std::runtime_error("expected a Python list");
  }
  auto** first = PySequence_Fast_ITEMS(list);
  return {first, first + PyList_GET_SIZE(list)};
}

/// A list of what `convert` makes, as a new reference, of each value.
template <typename Range, typename Convert>
Object list(const Range& values, Convert convert) {
  auto result = own(PyList_New(0));
  for (const auto& value : values) {
    if (PyList_Append(result.get(), own(convert(value)).get()) < 0) {
      throw Error{};
    }
  }
  return result;
}

inline PyObject* text(std::string_view value) { return PyUnicode_FromStringAndSize(value.data(), value.size()); }

/// Runs the body of a function that Python calls, and turns a C++ exception into a Python one.
template <typename Body>
PyObject* exported(Body body) {
  try {
    return body();
  } catch (const Error&) {
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
  return nullptr;
}

} // namespace k4dnnreco::py

#endif
