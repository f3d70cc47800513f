# Turns the files in every kernels/ and assets/ folder under src/ into one C++ table, by their paths from src/.
# Included, this defines gridstride_embed; run as a script, it writes the table.

if(CMAKE_SCRIPT_MODE_FILE)
  set(table "#include \"core/embedded.hpp\"\n\nnamespace gridstride {\n\nconst EmbeddedFile files[] = {\n")
  foreach(path IN LISTS FILES)
    cmake_path(RELATIVE_PATH path BASE_DIRECTORY ${ROOT} OUTPUT_VARIABLE name)
    file(READ ${path} text)
    string(APPEND table "{\"${name}\", R\"gridstride(${text})gridstride\"},\n")
  endforeach()
  string(APPEND table "};\n\nstd::span<const EmbeddedFile> embedded_files() { return files; }\n\n}\n")
  file(WRITE ${OUTPUT} "${table}")
  return()
endif()

function(gridstride_embed result)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/*)
  list(FILTER files INCLUDE REGEX "/(kernels|assets)/[^/.][^/]*$")
  set(output ${PROJECT_BINARY_DIR}/embedded_files.cpp)
  add_custom_command(OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} "-DFILES=${files}" -DROOT=${PROJECT_SOURCE_DIR}/src -DOUTPUT=${output}
      -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    DEPENDS ${files} ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    COMMENT "Embedding kernel sources" VERBATIM)
  set(${result} ${output} PARENT_SCOPE)
endfunction()
