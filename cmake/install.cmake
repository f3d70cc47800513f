include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/gridstride)
install(TARGETS gridstride EXPORT gridstride)
install(TARGETS gridstride-cli gridstride-nvcc)
install(DIRECTORY include/gridstride TYPE INCLUDE)
# No dependency shows in the public headers, so the exported target is the whole configuration.
install(EXPORT gridstride NAMESPACE gridstride:: FILE gridstride-config.cmake DESTINATION ${package_dir})
write_basic_package_version_file(gridstride-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/gridstride-config-version.cmake DESTINATION ${package_dir})
