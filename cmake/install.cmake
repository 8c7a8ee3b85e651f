# What `cmake --install`, CPack and the wheel hold. Nothing in it names the prefix, so it can move.

# One layout for every prefix and distribution, unless the packager asks for another.
set(CMAKE_INSTALL_LIBDIR lib CACHE STRING "Where the shim goes, under the prefix")
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(sources ${CMAKE_CURRENT_LIST_DIR}/package)
set(made ${PROJECT_BINARY_DIR}/install)

file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_property(SOURCE cli/preload.c DIRECTORY cli
             APPEND PROPERTY COMPILE_DEFINITIONS SIDESTREAM_BIN_TO_LIB="${bin_to_lib}")

add_library(sidestream_header INTERFACE)
target_link_libraries(sidestream_header INTERFACE ${CMAKE_DL_LIBS})
set_target_properties(sidestream_header PROPERTIES EXPORT_NAME hints)
set_target_properties(sidestream_shim PROPERTIES EXPORT_NAME shim)
set_target_properties(sidestream PROPERTIES EXPORT_NAME command)

install(TARGETS sidestream sidestream_shim sidestream_header EXPORT sidestream
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/ TYPE INCLUDE)
install(DIRECTORY policies DESTINATION ${CMAKE_INSTALL_DATADIR}/sidestream)

set(completion cli/completion/sidestream)
install(FILES ${completion}.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions
        RENAME sidestream)
install(FILES ${completion}.fish DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)
# Under /usr, Debian's zsh reads only the second.
foreach(folder site-functions vendor-completions)
  install(FILES ${completion}.zsh DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/${folder}
          RENAME _sidestream)
endforeach()

# For `python -m sidestream`: pip's --target drops the prefix's lib/, and its bin/ if there is one.
if(SKBUILD)
  install(TARGETS sidestream sidestream_shim DESTINATION ${SKBUILD_PLATLIB_DIR}/sidestream/_bin
          COMPONENT python EXCLUDE_FROM_ALL)
endif()

set(cmake_folder ${CMAKE_INSTALL_LIBDIR}/cmake/sidestream)
write_basic_package_version_file(${made}/sidestream-config-version.cmake
                                 COMPATIBILITY SameMinorVersion)
install(EXPORT sidestream NAMESPACE sidestream:: FILE sidestream-targets.cmake
        DESTINATION ${cmake_folder})
install(FILES ${sources}/sidestream-config.cmake ${made}/sidestream-config-version.cmake
        DESTINATION ${cmake_folder})

file(RELATIVE_PATH pkgconfig_to_prefix ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
string(REGEX REPLACE "/$" "" pkgconfig_to_prefix ${pkgconfig_to_prefix})
file(RELATIVE_PATH include_folder ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
file(RELATIVE_PATH lib_folder ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_LIBDIR})
configure_file(${sources}/sidestream.pc.in ${made}/sidestream.pc @ONLY)
install(FILES ${made}/sidestream.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

# The page is made by running the command, which a cross-build cannot do.
if(NOT CMAKE_CROSSCOMPILING)
  add_custom_command(
    OUTPUT ${made}/sidestream.1
    COMMAND Python3::Interpreter ${sources}/man_page.py $<TARGET_FILE:sidestream> ${made}/sidestream.1
    DEPENDS sidestream ${sources}/man_page.py VERBATIM)
  add_custom_target(man_page ALL DEPENDS ${made}/sidestream.1)
  install(FILES ${made}/sidestream.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()

# These libraries are linked in, and their licences ask that their notices go along.
foreach(library inih jansson uthash)
  string(TOUPPER ${library}_INCLUDE_DIR headers)
  file(GLOB notice ${${headers}}/../share/doc/*${library}-dev/copyright)
  if(notice)
    install(FILES ${notice} DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME ${library}.copyright)
  endif()
endforeach()

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_CONTACT "The sidestream project")
set(CPACK_PACKAGE_FILE_NAME sidestream-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_DESCRIPTION
    "A library for LD_PRELOAD that moves a program's cuBLAS GEMMs onto side streams
and prefetches their weights, and the command that runs, checks and tunes it.
It uses the program's own CUDA 12 or 13.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
if(SIDESTREAM_OLDEST_GLIBC)
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "libc6 (>= ${SIDESTREAM_OLDEST_GLIBC})")
else()
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
endif()
include(CPack)
