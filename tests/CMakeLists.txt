# The shim, linked with the current folder's sources. Each line of theirs that starts with
# WRAP(function) puts their own function between the shim's modules and that one.
function(add_wrapped_shim target)
  file(GLOB sources CONFIGURE_DEPENDS *.c)
  add_library(${target} SHARED ${sources})
  target_link_libraries(${target} PRIVATE sidestream_objects)
  set_target_properties(${target} PROPERTIES
    C_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${sources})
  foreach(source ${sources})
    file(STRINGS ${source} wrapped REGEX "^WRAP")
    string(REGEX MATCHALL "\\([A-Za-z_]+" wrapped "${wrapped}")
    list(TRANSFORM wrapped REPLACE "\\(" "LINKER:--wrap=")
    target_link_options(${target} PRIVATE ${wrapped})
  endforeach()
endfunction()

file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(list ${lists})
  get_filename_component(folder ${list} DIRECTORY)
  add_subdirectory(${folder})
endforeach()

foreach(unit counts extents fetches footprint kernel_names lanes memory plan renames schedule search sequence)
  add_executable(${unit}_test unit/${unit}_test.c)
  target_link_libraries(${unit}_test PRIVATE sidestream_plan deps::cmocka)
  add_test(NAME ${unit} COMMAND ${unit}_test)
endforeach()

target_sources(memory_test PRIVATE ../shim/describe/memory.c)
target_link_libraries(memory_test PRIVATE cuda::headers deps::uthash)
target_sources(kernel_names_test PRIVATE ../shim/graph/kernel_names.c)
target_link_libraries(kernel_names_test PRIVATE cuda::headers deps::uthash)
target_sources(counts_test PRIVATE ../shim/observe/counts.c)

# NVIDIA's own cuBLASLt makes and reads descriptors with no GPU.
add_executable(lt_test unit/lt_test.c ../shim/describe/gemm.c ../shim/describe/handles.c
                       ../shim/describe/lt.c ../shim/describe/lt_attributes.c
                       ../shim/describe/lt_extras.c ../shim/base/log.c ../shim/real/blas.c
                       ../shim/real/object.c ../shim/real/objects.c)
target_link_libraries(lt_test PRIVATE sidestream_plan deps::cmocka deps::uthash cuda::cublasLt)
add_test(NAME lt COMMAND lt_test)

add_library(scenario_kit STATIC scenarios/kit.c)
target_link_libraries(scenario_kit PUBLIC cuda::headers Threads::Threads)

file(GLOB scenario_sources CONFIGURE_DEPENDS scenarios/*.c)
list(FILTER scenario_sources EXCLUDE REGEX /kit\\.c$)
add_library(scenario_objects OBJECT ${scenario_sources})
target_link_libraries(scenario_objects PUBLIC cuda::headers Threads::Threads)

add_executable(scenarios)
target_link_libraries(scenarios PRIVATE scenario_objects scenario_kit cuda::cudart cuda::cublas
                                        cuda::cublasLt)

# Under CUDA 12's sonames and symbol versions. Only for scenarios whose calls 13 did not change.
add_executable(scenarios_cuda12)
target_link_libraries(scenarios_cuda12 PRIVATE scenario_objects scenario_kit sim_cudart12
                                               sim_cublas12 sim_cublasLt12)

add_executable(soak soak/soak.c)
target_link_libraries(soak PRIVATE scenario_kit cuda::cudart cuda::cublas cuda::cublasLt)
