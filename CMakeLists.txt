# SPDX-License-Identifier: Apache-2.0

cmake_minimum_required(VERSION 3.22)

project(k4dnnreco LANGUAGES CXX)

set(${PROJECT_NAME}_VERSION_MAJOR 0)
set(${PROJECT_NAME}_VERSION_MINOR 1)
set(${PROJECT_NAME}_VERSION_PATCH 0)
set(${PROJECT_NAME}_VERSION
  "${${PROJECT_NAME}_VERSION_MAJOR}.${${PROJECT_NAME}_VERSION_MINOR}.${${PROJECT_NAME}_VERSION_PATCH}")

include(GNUInstallDirs)
include(CTest)

find_package(Gaudi REQUIRED)
find_package(ROOT REQUIRED COMPONENTS Core)
find_package(podio 1.7 REQUIRED)
find_package(EDM4HEP 1.0 REQUIRED)
find_package(k4FWCore REQUIRED)
find_package(Python 3.12 REQUIRED COMPONENTS Interpreter Development)

set(CMAKE_CXX_STANDARD 20 CACHE STRING "Must be that of ROOT and Gaudi")
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
add_compile_options(-Wall -Wextra -Wpedantic)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

add_subdirectory(k4dnnreco/hosts/gaudi/K4DNNRecoBridge)

# The Python package is put together in the build tree, where the tests run it, and installed from there.
set(package "${PROJECT_BINARY_DIR}/package/k4dnnreco")
add_custom_target(k4dnnrecoPython ALL
  COMMAND "${CMAKE_COMMAND}" -E copy_directory "${PROJECT_SOURCE_DIR}/k4dnnreco" "${package}"
  COMMAND "${CMAKE_COMMAND}" -E copy_directory "${PROJECT_SOURCE_DIR}/options" "${package}/options"
  COMMAND "${CMAKE_COMMAND}" -E copy_directory "${PROJECT_SOURCE_DIR}/training" "${package}/training"
  COMMENT "Collecting the Python package")
install(DIRECTORY "${package}" DESTINATION "${GAUDI_INSTALL_PYTHONDIR}"
  PATTERN __pycache__ EXCLUDE PATTERN K4DNNRecoBridge EXCLUDE)
install(DIRECTORY options DESTINATION "${CMAKE_INSTALL_DATADIR}/${PROJECT_NAME}" PATTERN "__*" EXCLUDE)
install(PROGRAMS cmake/k4dnnreco TYPE BIN)

include(CMakePackageConfigHelpers)
set(config "${CMAKE_INSTALL_LIBDIR}/cmake/${PROJECT_NAME}")
write_basic_package_version_file(k4dnnrecoConfigVersion.cmake
  VERSION ${${PROJECT_NAME}_VERSION} COMPATIBILITY SameMinorVersion)
install(EXPORT k4dnnrecoTargets NAMESPACE k4dnnreco:: FILE k4dnnrecoConfig.cmake DESTINATION "${config}")
install(FILES "${PROJECT_BINARY_DIR}/k4dnnrecoConfigVersion.cmake" DESTINATION "${config}")

if(BUILD_TESTING)
  add_subdirectory(tests/gaudi)
endif()
