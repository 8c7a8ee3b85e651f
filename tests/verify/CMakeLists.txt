add_executable(workers workers.c)
target_link_libraries(workers PRIVATE scenario_kit cuda::cudart cuda::cublas)

add_executable(hash_check hash_check.c)
target_link_libraries(hash_check PRIVATE scenario_kit cuda::cudart cuda::cublas)
