# Builds with this machine's compiler against the older C library that scripts/package fetches.
set(CMAKE_SYSROOT
    ${CMAKE_CURRENT_LIST_DIR}/../.deps/glibc-2.28/${CMAKE_HOST_SYSTEM_PROCESSOR}-conda-linux-gnu/sysroot)
get_filename_component(CMAKE_SYSROOT ${CMAKE_SYSROOT} ABSOLUTE)
# Even with a sysroot, Debian's gcc would find its own start-up files and libc first.
set(CMAKE_C_FLAGS_INIT "-B\"${CMAKE_SYSROOT}/usr/lib64\"")
set(SIDESTREAM_OLDEST_GLIBC 2.28)
