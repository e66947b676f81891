# SPDX-License-Identifier: Apache-2.0

# A project of its own keeps these components out of the lists that are installed.
project(k4dnnrecoTests LANGUAGES CXX)

gaudi_add_module(k4dnnrecoTestAlgorithms
  SOURCES TestAlgorithms.cpp
  LINK Gaudi::GaudiKernel k4FWCore::k4FWCore EDM4HEP::edm4hep EDM4HEP::utils)
