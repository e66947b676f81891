// SPDX-License-Identifier: Apache-2.0
// The functions that adapter.py calls. Its class Native describes them.
#ifndef K4DNNRECO_NATIVE_H
#define K4DNNRECO_NATIVE_H

#include "Interpreter.h"

#include "EventStore.h"

#include <Gaudi/Algorithm.h>

namespace k4dnnreco {

/// What the functions of one algorithm work on. `store` is set only during an event.
struct Session {
  Gaudi::Algorithm* algorithm;
  EventStore* store = nullptr;
};

/// A Python object with the functions. `session` must outlive their use.
py::Object makeNative(Session& session);

} // namespace k4dnnreco

#endif
