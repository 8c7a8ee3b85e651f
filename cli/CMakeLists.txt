file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_executable(sidestream ${sources} ../shim/formats/lineage.c ../shim/formats/words.c
                          ../shim/formats/file_name.c ../shim/formats/record_folder.c)
target_compile_definitions(sidestream PRIVATE SIDESTREAM_VERSION="${PROJECT_VERSION}")
target_link_libraries(sidestream PRIVATE sidestream_policy deps::jansson deps::uthash m
                                         cuda::headers ${CMAKE_DL_LIBS})
file(GLOB shell_scripts completion/sidestream.*)
set_source_files_properties(completion/completion.c PROPERTIES OBJECT_DEPENDS "${shell_scripts}")
# The command looks for the shim beside itself.
set_target_properties(sidestream PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
