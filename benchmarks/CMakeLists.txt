# The native worker that scripts/gpu-check times. A cross-build has no C++ compiler for it.
if(CMAKE_CROSSCOMPILING)
  return()
endif()

enable_language(CXX)

file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
file(GLOB headers CONFIGURE_DEPENDS native/*.h)
add_library(benchmark_objects OBJECT ${sources})
target_compile_features(benchmark_objects PUBLIC cxx_std_17)
target_link_libraries(benchmark_objects PUBLIC cuda::cudart cuda::cublas)

set(kernels ${CMAKE_CURRENT_SOURCE_DIR}/native/kernels.cu)
set(nvcc ${NVCC} -O2 -std=c++17 --extended-lambda -I${PROJECT_SOURCE_DIR})
# Machine code for Hopper, and PTX for the GPUs before and after it.
add_custom_command(
  OUTPUT kernels.o
  COMMAND ${nvcc} -c -Xcompiler=-fPIC -gencode=arch=compute_80,code=compute_80
          "-gencode=arch=compute_90,code=[sm_90,compute_90]" -o kernels.o ${kernels}
  DEPENDS ${kernels} ${headers}
  VERBATIM)

# For rehearsals: the simulator learns a kernel's parameters from PTX.
add_custom_command(
  OUTPUT kernels.ptx
  COMMAND ${nvcc} --ptx -arch=compute_90 -o kernels.ptx ${kernels}
  DEPENDS ${kernels} ${headers})
add_custom_target(native_worker_ptx DEPENDS kernels.ptx)

add_executable(native_worker ${CMAKE_CURRENT_BINARY_DIR}/kernels.o)
target_link_libraries(native_worker PRIVATE benchmark_objects)
