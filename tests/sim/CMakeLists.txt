# The stand-in libraries go to <build>/sim under NVIDIA's sonames. See docs/simulator.md.

set(SIM_OUTPUT ${PROJECT_BINARY_DIR}/sim)
set(SIM_GENERATOR_INPUTS generate/main.py generate/toolkit.py runtime/forwarded.txt
                         runtime/version12.txt)
add_custom_target(simulator)

# Adds lib<name>.so.<major>, with every export of the real library.
function(stand_in name major kind)
  set(target sim_${name}${major})
  set(generated ${CMAKE_CURRENT_BINARY_DIR}/${target})
  set(soname lib${name}.so.${major})
  set(sources ${ARGN} common/base.c common/machine.c)
  if(kind STREQUAL driver)
    set(real_library)
    set(version_node)
  else()
    set(real_library --real-library ${CUDA_${name}_LIBRARY})
    set(version_node ${soname})
    list(APPEND sources client/driver.c)
  endif()
  add_custom_command(
    OUTPUT ${generated}/exports.c ${generated}/driver_table.h
    COMMAND Python3::Interpreter -B generate/main.py --kind ${kind} --major ${major} ${real_library}
            --include ${CUDA_INCLUDE_DIR} --compiler ${CMAKE_C_COMPILER} --nm ${CMAKE_NM}
            --out ${generated} ${sources}
    DEPENDS ${SIM_GENERATOR_INPUTS} ${sources}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    COMMENT "Generating the exports of ${soname}")
  file(CONFIGURE OUTPUT ${generated}/exports.map
       CONTENT "${version_node} { global: cu*; __cuda*; local: *; };\n")

  add_library(${target} SHARED ${sources} ${generated}/exports.c)
  set_source_files_properties(${generated}/exports.c PROPERTIES
                              COMPILE_OPTIONS "-O1;-Wno-deprecated-declarations")
  target_include_directories(${target} PRIVATE . ${generated})
  target_compile_definitions(${target} PRIVATE SIM_MAJOR=${major})
  target_compile_options(${target} PRIVATE -ffp-contract=off)
  target_link_libraries(${target} PRIVATE cuda::headers deps::uthash Threads::Threads m
                                          ${CMAKE_DL_LIBS})
  # Never unloaded: queued work points into these libraries.
  target_link_options(${target} PRIVATE
    LINKER:-soname,${soname},-Bsymbolic,-z,nodelete,-z,defs,--version-script=${generated}/exports.map)
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${name} SUFFIX .so.${major} LIBRARY_OUTPUT_DIRECTORY ${SIM_OUTPUT}
    BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN)
  add_dependencies(simulator ${target})
endfunction()

file(GLOB driver_sources CONFIGURE_DEPENDS driver/*.c)
file(GLOB runtime_sources CONFIGURE_DEPENDS runtime/*.c)
file(GLOB kernel_sources CONFIGURE_DEPENDS kernels/*.c)
file(GLOB blas_sources CONFIGURE_DEPENDS blas/*.c)
file(GLOB lt_sources CONFIGURE_DEPENDS lt/*.c)

add_library(sim_books SHARED common/books.c)
target_include_directories(sim_books PRIVATE .)
set_target_properties(sim_books PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${SIM_OUTPUT})

stand_in(cuda 1 driver ${driver_sources})
target_link_libraries(sim_cuda1 PRIVATE sim_books)
file(MAKE_DIRECTORY ${SIM_OUTPUT})
file(CREATE_LINK libcuda.so.1 ${SIM_OUTPUT}/libcuda.so SYMBOLIC)
foreach(major 12 13)
  stand_in(cudart ${major} runtime ${runtime_sources})
  add_custom_command(TARGET sim_cudart${major} POST_BUILD
    COMMAND ${CMAKE_COMMAND} -E copy $<TARGET_FILE:sim_cudart${major}>
            ${SIM_OUTPUT}/bundled/libcudart.so.${major})
  stand_in(cublasLt ${major} blas ${lt_sources} ${kernel_sources})
  target_compile_definitions(sim_cublasLt${major} PRIVATE SIM_LT)
  target_link_libraries(sim_cublasLt${major} PRIVATE sim_books)
  stand_in(cublas ${major} blas ${blas_sources} ${kernel_sources})
  target_link_libraries(sim_cublas${major} PRIVATE sim_cublasLt${major} sim_books)
endforeach()

add_library(sim_nvml SHARED nvml/nvml.c nvml/links.c common/base.c common/machine.c)
file(CONFIGURE OUTPUT nvml.map CONTENT "{ global: nvml*; local: *; };\n")
target_include_directories(sim_nvml PRIVATE .)
target_link_libraries(sim_nvml PRIVATE sim_books)
target_link_options(sim_nvml PRIVATE LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/nvml.map)
set_target_properties(sim_nvml PROPERTIES
  OUTPUT_NAME nvidia-ml SUFFIX .so.1 LIBRARY_OUTPUT_DIRECTORY ${SIM_OUTPUT}
  BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN)
add_dependencies(simulator sim_nvml)

add_library(sim_redirect MODULE loader/redirect.c loader/static_runtime.c loader/symbols.c
                                common/base.c)
target_include_directories(sim_redirect PRIVATE .)
target_link_libraries(sim_redirect PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(sim_redirect PROPERTIES
  PREFIX "" OUTPUT_NAME redirect LIBRARY_OUTPUT_DIRECTORY ${SIM_OUTPUT})
# A sanitizer's runtime cannot be loaded a second time, into the auditor's namespace.
target_compile_options(sim_redirect PRIVATE -fno-sanitize=all)
target_link_options(sim_redirect PRIVATE -fno-sanitize=all)
add_dependencies(simulator sim_redirect)

add_subdirectory(tests)
