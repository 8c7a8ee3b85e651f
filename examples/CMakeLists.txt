add_executable(decoder decoder/blas.c decoder/experts.c decoder/layers.c decoder/main.c
               decoder/matrix.c decoder/numbers.c decoder/options.c)
target_link_libraries(decoder PRIVATE cuda::cudart cuda::cublas cuda::cublasLt m)
