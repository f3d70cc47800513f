find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
# A small call spends a good part of its time here, so this is optimised for speed and not for size.
nanobind_add_module(_native STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS NB_DOMAIN gridstride ${sources})
target_link_libraries(_native PRIVATE gridstride fmt::fmt)
target_compile_definitions(_native PRIVATE GRIDSTRIDE_VERSION="${PROJECT_VERSION}")

if(SKBUILD)
  # They all lie in the package's folder. A wheel cannot hold links, so the library has one name.
  set_property(TARGET gridstride PROPERTY VERSION)
  set_target_properties(_native gridstride-cli gridstride-nvcc PROPERTIES INSTALL_RPATH $ORIGIN)
  install(TARGETS _native gridstride-cli gridstride-nvcc gridstride
    RUNTIME DESTINATION gridstride LIBRARY DESTINATION gridstride NAMELINK_SKIP)
  return()
endif()

# With build/python on PYTHONPATH, the package runs from the sources as they are edited.
set(package ${CMAKE_CURRENT_BINARY_DIR}/gridstride)
set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package})
file(GLOB entries CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/gridstride gridstride/*)
foreach(entry IN LISTS entries)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/gridstride/${entry} ${package}/${entry} SYMBOLIC)
endforeach()
