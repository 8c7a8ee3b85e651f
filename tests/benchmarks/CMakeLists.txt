# The native worker with its kernels run by the CPU, since the simulator does not run them.
if(CMAKE_CROSSCOMPILING)
  return()
endif()
enable_language(CXX)

set(kernels ${PROJECT_SOURCE_DIR}/benchmarks/native/kernels.cu)
add_custom_command(
  OUTPUT kernels_with_faults.inc
  COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/plant_faults.py ${kernels}
          kernels_with_faults.inc
  DEPENDS plant_faults.py ${kernels})

add_executable(native_worker_on_cpu cpu_device.cpp cpu_kernels.cpp kernels_with_faults.inc)
target_include_directories(native_worker_on_cpu PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_options(native_worker_on_cpu PRIVATE -Wno-unknown-pragmas -fno-strict-aliasing
                       -fsanitize=alignment,bounds -fsanitize-undefined-trap-on-error)
target_link_libraries(native_worker_on_cpu PRIVATE benchmark_objects)
target_link_options(native_worker_on_cpu PRIVATE LINKER:--wrap=cudaMalloc,--wrap=cudaFree)
