find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

# The tests spend their time in the library, so optimising them would only slow the build.
add_compile_options(-O0)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(test-support STATIC ${support_sources})
target_include_directories(test-support PUBLIC . ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(test-support
  PUBLIC gridstride GTest::gtest_main fmt::fmt nlohmann_json::nlohmann_json PRIVATE rapidcheck)
add_dependencies(test-support gridstride-cli)
gridstride_precompile(test-support <gtest/gtest.h>)

add_custom_target(tests)

# Each folder that holds *_test.cpp files becomes one program, test-FOLDER.
file(GLOB test_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*_test.cpp)
list(TRANSFORM test_files REPLACE "/.*" "" OUTPUT_VARIABLE areas)
list(REMOVE_DUPLICATES areas)
foreach(area IN LISTS areas)
  file(GLOB sources CONFIGURE_DEPENDS ${area}/*.cpp)
  add_executable(test-${area} ${sources})
  target_link_libraries(test-${area} PRIVATE test-support)
  set_target_properties(test-${area} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  target_precompile_headers(test-${area} REUSE_FROM test-support)
  add_dependencies(tests test-${area})
  add_test(NAME ${area} COMMAND test-${area} --gtest_brief=1 WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${area} PROPERTIES ENVIRONMENT GRIDSTRIDE_CACHE_DIR=${PROJECT_BINARY_DIR}/kernel-cache)
endforeach()
# These choose among Highway's instruction sets.
target_link_libraries(test-map PRIVATE PkgConfig::native)
target_link_libraries(test-matmul PRIVATE PkgConfig::native)
target_sources(test-kernels PRIVATE matmul/matrices.cpp)

find_package(CUDAToolkit QUIET)
if(CUDAToolkit_FOUND)
  target_include_directories(test-core SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
endif()

# These try the built product from outside.
add_test(NAME outside-package COMMAND tests/installed_package.sh ${PROJECT_BINARY_DIR} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
add_test(NAME outside-demo COMMAND scripts/demo WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
if(TARGET _native)
  add_dependencies(tests _native)
  add_test(NAME python COMMAND ${Python_EXECUTABLE} -m pytest tests/python WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(python PROPERTIES
    ENVIRONMENT "PYTHONPATH=${PROJECT_BINARY_DIR}/python;GRIDSTRIDE_CACHE_DIR=${PROJECT_BINARY_DIR}/kernel-cache")
endif()
add_test(NAME outside-interop COMMAND build/venv/bin/python -m pytest tests/interop
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
add_test(NAME outside-simulate COMMAND build/venv/bin/python -m pytest tests/simulate
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
add_test(NAME outside-kernels COMMAND build/venv/bin/python -m pytest tests/kernels
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
add_test(NAME outside-accelerate COMMAND build/venv/bin/python -m pytest tests/accelerate
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
add_test(NAME outside-docs COMMAND build/venv/bin/python -m pytest tests/docs WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(outside-docs outside-kernels outside-simulate PROPERTIES
  ENVIRONMENT GRIDSTRIDE_CACHE_DIR=${PROJECT_BINARY_DIR}/kernel-cache)
