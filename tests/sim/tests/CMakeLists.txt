file(GLOB case_sources CONFIGURE_DEPENDS *.c)
add_executable(sim_cases ${case_sources})
target_link_libraries(sim_cases PRIVATE cuda::headers sim_cuda1 sim_cudart13 sim_cublas13
                                        sim_cublasLt13 Threads::Threads m)

# Linked against NVIDIA's own runtime, as a user's program would be.
get_filename_component(cuda_libraries ${CUDA_cudart_LIBRARY} DIRECTORY)
add_custom_command(
  OUTPUT sim_launch
  COMMAND ${NVCC} -cudart shared -arch=sm_90 -default-stream per-thread -L${cuda_libraries}
          -o sim_launch ${CMAKE_CURRENT_SOURCE_DIR}/launch.cu
  DEPENDS launch.cu)
add_custom_target(sim_launch_program ALL DEPENDS sim_launch)
