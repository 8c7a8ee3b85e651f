# The shim's recording on its own, with no CUDA around it.
file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/shim/observe/*.c)
foreach(name formats/file_name formats/lineage formats/record_folder formats/words base/log base/process)
  list(APPEND sources ${PROJECT_SOURCE_DIR}/shim/${name}.c)
endforeach()
add_executable(recorder recorder.c ${sources})
target_link_libraries(recorder PRIVATE sidestream_plan sidestream_policy cuda::headers Threads::Threads
                                       ${CMAKE_DL_LIBS})

add_executable(layer_test layer_test.c ../../shim/observe/layer.c)
target_link_libraries(layer_test PRIVATE deps::cmocka)
add_test(NAME layer COMMAND layer_test)

add_library(nvtx_listener MODULE nvtx_listener.c)
target_link_libraries(nvtx_listener PRIVATE cuda::headers)

add_library(rival MODULE rival.c)

add_library(broken_driver SHARED broken_driver.c)
target_link_libraries(broken_driver PRIVATE cuda::headers)
set_target_properties(broken_driver PROPERTIES
  OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/broken_driver)
