# SPDX-License-Identifier: Apache-2.0

add_subdirectory(K4DNNRecoTestAlgorithms EXCLUDE_FROM_ALL) # so that it is not installed
add_custom_target(k4dnnrecoTestComponents ALL)
add_dependencies(k4dnnrecoTestComponents
  k4dnnrecoTests_MergeComponents k4dnnrecoTests_MergeConfdb k4dnnrecoTests_MergeConfDB2)

find_program(K4RUN k4run REQUIRED)

add_test(NAME reco COMMAND "${K4RUN}" "${PROJECT_SOURCE_DIR}/options/reco.py"
  --IOSvc.Input "${PROJECT_SOURCE_DIR}/k4dnnreco/cli/demo_nunuH.edm4hep.root" --IOSvc.Output tagged.root)
set_tests_properties(reco PROPERTIES FAIL_REGULAR_EXPRESSION "ERROR;left out")

set(suites both_hosts mixed_jobs file_safety own_algorithms)
foreach(suite IN LISTS suites)
  add_test(NAME ${suite}
    COMMAND Python::Interpreter -m pytest -p no:cacheprovider "${CMAKE_CURRENT_SOURCE_DIR}/test_${suite}.py")
endforeach()

set(environment "K4DNNRECO_REQUIRE_STACK=set:1" "PYTHONPATH=path_list_prepend:${PROJECT_BINARY_DIR}/package")
foreach(folder IN ITEMS "${PROJECT_BINARY_DIR}"
    "${PROJECT_BINARY_DIR}/k4dnnreco/hosts/gaudi/K4DNNRecoBridge"
    "${CMAKE_CURRENT_BINARY_DIR}/K4DNNRecoTestAlgorithms")
  list(APPEND environment
    "LD_LIBRARY_PATH=path_list_prepend:${folder}"
    "GAUDI_PLUGIN_PATH=path_list_prepend:${folder}"
    "PYTHONPATH=path_list_prepend:${folder}/genConfDir")
endforeach()
set_tests_properties(reco ${suites} PROPERTIES ENVIRONMENT_MODIFICATION "${environment}")
