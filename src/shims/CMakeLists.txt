# The libraries that stand in for the vendors'. They lie in a folder of their own beside libgridstride, where only
# `gridstride simulate` and `gridstride-nvcc` look for them.
add_custom_target(shims)

function(gridstride_shim folder file)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_library(shim-${folder} SHARED ${sources})
  add_dependencies(shims shim-${folder})
  target_include_directories(shim-${folder} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(shim-${folder} PRIVATE ${ARGN} ${CMAKE_DL_LIBS})
  target_link_options(shim-${folder} PRIVATE LINKER:-Bsymbolic-functions LINKER:-z,nodelete)
  # They only translate, and would take twice as long to build at -O2.
  target_compile_options(shim-${folder} PRIVATE $<$<CONFIG:Release>:-O1>)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/exports.map)
    target_link_options(shim-${folder} PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/${folder}/exports.map)
  endif()
  set_target_properties(shim-${folder} PROPERTIES
    PREFIX "" SUFFIX "" OUTPUT_NAME ${file} VISIBILITY_INLINES_HIDDEN ON DEFINE_SYMBOL ""
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/gridstride-shims
    BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN;$ORIGIN/..")
  # A program then records the whole path of the library, and finds it however its build system linked it.
  if(NOT folder STREQUAL session)
    set_target_properties(shim-${folder} PROPERTIES NO_SONAME ON)
  endif()
  if(SKBUILD)
    install(TARGETS shim-${folder} DESTINATION gridstride/gridstride-shims)
  else()
    install(TARGETS shim-${folder} DESTINATION ${CMAKE_INSTALL_LIBDIR}/gridstride-shims)
  endif()
endfunction()

gridstride_shim(session libgridstride-session.so gridstride fmt::fmt PkgConfig::dwarf)
gridstride_shim(cudart libcudart.so.13 shim-session gridstride fmt::fmt)
gridstride_shim(cuda libcuda.so.1 shim-session gridstride fmt::fmt)
gridstride_shim(cublas libcublas.so.13 shim-session gridstride fmt::fmt)
gridstride_shim(opencl libgridstride-opencl.so shim-session gridstride fmt::fmt)
gridstride_shim(nvrtc libgridstride-nvrtc.so)

target_precompile_headers(shim-session PRIVATE session/session.hpp)
foreach(folder cudart cuda cublas opencl)
  target_precompile_headers(shim-${folder} REUSE_FROM shim-session)
endforeach()

# What `gridstride accelerate` preloads. It lies beside libgridstride, and links only libc.
file(GLOB sources CONFIGURE_DEPENDS accelerate/*.cpp)
add_library(gridstride-accelerate MODULE ${sources})
add_dependencies(shims gridstride-accelerate)
target_include_directories(gridstride-accelerate PRIVATE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(gridstride-accelerate PRIVATE GRIDSTRIDE_LIBRARY="$<TARGET_SONAME_FILE_NAME:gridstride>")
target_compile_options(gridstride-accelerate PRIVATE -fno-exceptions -fvisibility=hidden)
target_link_options(gridstride-accelerate PRIVATE
  LINKER:--as-needed LINKER:-z,nodelete LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/accelerate/exports.map)
set_target_properties(gridstride-accelerate PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
if(SKBUILD)
  install(TARGETS gridstride-accelerate DESTINATION gridstride)
else()
  install(TARGETS gridstride-accelerate DESTINATION ${CMAKE_INSTALL_LIBDIR})
endif()
