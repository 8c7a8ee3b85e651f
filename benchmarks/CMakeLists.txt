# The native worker and probes of scripts/gpu-check. A cross-build has no C++ compiler for them.
if(CMAKE_CROSSCOMPILING)
  return()
endif()

enable_language(CXX)

file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
file(GLOB headers CONFIGURE_DEPENDS native/*.h probes/*.h)
add_library(benchmark_objects OBJECT ${sources})
target_compile_features(benchmark_objects PUBLIC cxx_std_17)
target_link_libraries(benchmark_objects PUBLIC cuda::cudart cuda::cublas)

# Builds FOLDER/kernels.cu into the library FOLDER_kernels, with machine code for Hopper and PTX for
# the GPUs before and after it. Further arguments are files that it includes.
function(add_kernels folder)
  set(kernels ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/kernels.cu)
  set(nvcc ${NVCC} -O2 -std=c++17 --extended-lambda -I${PROJECT_SOURCE_DIR})
  add_custom_command(
    OUTPUT ${folder}.o
    COMMAND ${nvcc} -c -Xcompiler=-fPIC -gencode=arch=compute_80,code=compute_80
            "-gencode=arch=compute_90,code=[sm_90,compute_90]" -o ${folder}.o ${kernels}
    DEPENDS ${kernels} ${headers} ${ARGN}
    VERBATIM)
  add_library(${folder}_kernels STATIC ${CMAKE_CURRENT_BINARY_DIR}/${folder}.o)
  set_target_properties(${folder}_kernels PROPERTIES LINKER_LANGUAGE CXX)
  target_link_libraries(${folder}_kernels INTERFACE cuda::cudart)
endfunction()

add_kernels(native)
add_executable(native_worker)
target_link_libraries(native_worker PRIVATE benchmark_objects native_kernels)

# A library, so that the PyTorch probes can load it too.
add_library(graph_reader SHARED probes/graph_reader.cpp)
target_compile_features(graph_reader PUBLIC cxx_std_17)
target_link_libraries(graph_reader PUBLIC cuda::headers ${CMAKE_DL_LIBS})

add_kernels(probes ${PROJECT_SOURCE_DIR}/shim/context/prefetch_kernel.cu
            ${PROJECT_SOURCE_DIR}/shim/plan/prefetch_ranges.h)
file(GLOB sources CONFIGURE_DEPENDS probes/*.cpp)
list(FILTER sources EXCLUDE REGEX /graph_reader\\.cpp$)
add_executable(native_probes ${sources} native/device.cpp native/protocol.cpp)
target_link_libraries(native_probes PRIVATE graph_reader probes_kernels native_kernels cuda::cublas
                                            cuda::cublasLt)
