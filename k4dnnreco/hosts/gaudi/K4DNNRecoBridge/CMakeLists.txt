# SPDX-License-Identifier: Apache-2.0

# Gaudi names the package of generated configurables after this folder, so it is not "k4dnnreco".
gaudi_add_module(k4dnnrecoPlugins
  SOURCES Buffers.cpp Native.cpp PythonBridge.cpp
  LINK Gaudi::GaudiKernel k4FWCore::k4FWCore EDM4HEP::edm4hep podio::podio ROOT::Core Python::Python)

install(TARGETS k4dnnrecoPlugins EXPORT k4dnnrecoTargets LIBRARY DESTINATION "${GAUDI_INSTALL_PLUGINDIR}")
