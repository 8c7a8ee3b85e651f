# Do-nothing libraries under NVIDIA's sonames, and what scripts/bench-host runs over them.

function(null_library name major)
  add_library(null_${name} SHARED ${ARGN})
  target_link_libraries(null_${name} PUBLIC cuda::headers)
  set_target_properties(null_${name} PROPERTIES OUTPUT_NAME ${name} SOVERSION ${major})
endfunction()

null_library(cuda 1 null_driver.c null_kernels.c null_rest.c)
null_library(cublas 13 null_blas.c)
null_library(cublasLt 13 null_lt.c)

add_library(host_spy MODULE spy.c)
target_link_libraries(host_spy PRIVATE ${CMAKE_DL_LIBS})

add_executable(host_calls cases.c main.c)
target_link_libraries(host_calls PRIVATE null_cuda null_cublas null_cublasLt Threads::Threads)
