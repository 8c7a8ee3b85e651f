# The shim's decoders alone, for decoder.py. MUTANT plants a fault in them, as in the mutant shim.
add_library(footprint_decoder MODULE decoder.c ../mutants/kernels.c)
target_link_libraries(footprint_decoder PRIVATE sidestream_kernels)
target_link_options(footprint_decoder PRIVATE LINKER:--wrap=kernel_decode)
set_target_properties(footprint_decoder PROPERTIES
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
