# Before glibc 2.34 the real dlsym is in libdl, which must be there from the start. The shim reaches
# it through the link map and not by a symbol, so the linker would take it for unneeded.
target_link_libraries(sidestream_objects PUBLIC
                      -Wl,--push-state,--no-as-needed,-l${CMAKE_DL_LIBS},--pop-state)
