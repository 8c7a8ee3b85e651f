set(CMAKE_C_VISIBILITY_PRESET hidden)
set(generated ${CMAKE_CURRENT_BINARY_DIR})
set(assembly ${CMAKE_CURRENT_SOURCE_DIR}/intercept/${CMAKE_SYSTEM_PROCESSOR}.S)
if(NOT EXISTS ${assembly})
  message(FATAL_ERROR "The shim is for x86_64 and aarch64, and not for ${CMAKE_SYSTEM_PROCESSOR}")
endif()

add_custom_command(
  OUTPUT ${generated}/exports.inc ${generated}/exports.map ${generated}/entry_points.c
  COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/intercept/generate.py
          ${CMAKE_CURRENT_SOURCE_DIR}/intercept/entry_points.txt ${assembly} ${generated}
  DEPENDS intercept/generate.py intercept/entry_points.txt ${assembly})

# Builds NAME.cu, and names the result to NAME.c as KERNEL_FATBIN. It has machine code for each
# family, and PTX for any GPU that comes later. It is uncompressed, since older drivers cannot read
# what a newer nvcc compresses. Further arguments are the kernel's headers.
function(embed_kernel name)
  set(targets -gencode=arch=compute_75,code=compute_75 -gencode=arch=compute_90,code=compute_90)
  foreach(architecture 75 80 90 100 120)
    list(APPEND targets -gencode=arch=compute_${architecture},code=sm_${architecture})
  endforeach()
  get_filename_component(folder ${name} DIRECTORY)
  set(fatbin ${generated}/${folder}.fatbin)
  add_custom_command(
    OUTPUT ${fatbin}
    COMMAND ${NVCC} --fatbin --no-compress ${targets} -I${PROJECT_SOURCE_DIR}
            -o ${fatbin} ${CMAKE_CURRENT_SOURCE_DIR}/${name}.cu
    DEPENDS ${name}.cu ${ARGN})
  set_source_files_properties(${name}.c PROPERTIES
    OBJECT_DEPENDS ${fatbin} COMPILE_DEFINITIONS KERNEL_FATBIN="${fatbin}")
endfunction()

set_source_files_properties(${assembly} PROPERTIES OBJECT_DEPENDS ${generated}/exports.inc)

# Pure logic, which the unit tests link without CUDA.
file(GLOB sources CONFIGURE_DEPENDS plan/*.c base/extents.c)
add_library(sidestream_plan STATIC ${sources})

file(GLOB sources CONFIGURE_DEPENDS describe/kernels/*.c)
add_library(sidestream_kernels STATIC ${sources})
target_link_libraries(sidestream_kernels PUBLIC sidestream_plan)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/shim/(plan/|base/extents|describe/kernels/)")
add_library(sidestream_objects OBJECT ${sources} ${assembly} ${generated}/entry_points.c)
target_include_directories(sidestream_objects PRIVATE ${generated})
# A preloaded library gets static thread-local storage, which needs no call and no allocation.
target_compile_options(sidestream_objects PRIVATE $<$<COMPILE_LANGUAGE:C>:-ftls-model=initial-exec>)
target_compile_options(sidestream_objects PRIVATE $<$<COMPILE_LANGUAGE:C>:-fno-plt>)
target_link_libraries(sidestream_objects PUBLIC sidestream_kernels sidestream_policy cuda::headers
                                                deps::uthash Threads::Threads ${CMAKE_DL_LIBS})
# Bound at load, so that no look-up of the shim's own can happen inside the program's.
target_link_options(sidestream_objects INTERFACE
  LINKER:--version-script=${generated}/exports.map,--exclude-libs=ALL,-z,defs,-z,now,-z,nodelete)

# Before glibc 2.34 the real dlsym is in libdl, which must be there from the start. The shim reaches
# it through the link map and not by a symbol, so the linker would take it for unneeded.
target_link_libraries(sidestream_objects PUBLIC
                      -Wl,--push-state,--no-as-needed,-l${CMAKE_DL_LIBS},--pop-state)
embed_kernel(context/prefetch_kernel plan/prefetch_ranges.h)
embed_kernel(digest/recorder formats/hash_job.h)

add_library(sidestream_shim SHARED)
target_link_libraries(sidestream_shim PRIVATE sidestream_objects)
set_target_properties(sidestream_shim PROPERTIES OUTPUT_NAME sidestream
                                                 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_custom_command(TARGET sidestream_shim POST_BUILD COMMAND Python3::Interpreter
                   ${CMAKE_CURRENT_SOURCE_DIR}/intercept/musl_decoys.py $<TARGET_FILE:sidestream_shim>)
