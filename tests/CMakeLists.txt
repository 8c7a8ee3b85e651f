add_subdirectory(sim)
add_subdirectory(policy)
add_subdirectory(interception)

foreach(unit footprint plan schedule)
  add_executable(${unit}_test unit/${unit}_test.c)
  target_link_libraries(${unit}_test PRIVATE sidestream_schedule deps::cmocka)
  add_test(NAME ${unit} COMMAND ${unit}_test)
endforeach()

# NVIDIA's own cuBLASLt makes and reads descriptors with no GPU.
add_executable(lt_test unit/lt_test.c ../shim/describe/gemm.c ../shim/describe/handles.c
                       ../shim/describe/lt.c ../shim/process/log.c ../shim/real/blas.c
                       ../shim/real/object.c)
target_link_libraries(lt_test PRIVATE sidestream_schedule deps::cmocka deps::uthash cuda::cublasLt)
add_test(NAME lt COMMAND lt_test)

add_library(scenario_kit STATIC scenarios/kit.c)
target_link_libraries(scenario_kit PUBLIC cuda::headers)

add_library(scenario_objects OBJECT
  scenarios/gemms.c scenarios/graphs.c scenarios/kernels.c scenarios/lt.c scenarios/main.c
  scenarios/memory.c scenarios/per_thread.c scenarios/processes.c scenarios/random_calls.c
  scenarios/streams.c scenarios/transfers.c)
target_link_libraries(scenario_objects PUBLIC cuda::headers Threads::Threads)

add_executable(scenarios)
target_link_libraries(scenarios PRIVATE scenario_objects scenario_kit cuda::cudart cuda::cublas
                                        cuda::cublasLt)

# Under CUDA 12's sonames and symbol versions. Only for scenarios whose calls 13 did not change.
add_executable(scenarios_cuda12)
target_link_libraries(scenarios_cuda12 PRIVATE scenario_objects scenario_kit sim_cudart12
                                               sim_cublas12 sim_cublasLt12)

add_library(sidestream_mutant SHARED mutants/mutants.c)
target_link_libraries(sidestream_mutant PRIVATE sidestream_objects)
set_target_properties(sidestream_mutant PROPERTIES C_VISIBILITY_PRESET hidden)
file(STRINGS mutants/mutants.c wrapped REGEX "^WRAP")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS mutants/mutants.c)
string(REGEX MATCHALL "[a-z_]+" wrapped "${wrapped}")
list(TRANSFORM wrapped PREPEND "LINKER:--wrap=")
target_link_options(sidestream_mutant PRIVATE ${wrapped})
