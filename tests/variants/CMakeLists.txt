# The shim, with one more value in its table of options and no other difference. The linker then
# takes no variants.c from the planner's archive.
set(real ${PROJECT_SOURCE_DIR}/shim/plan/variants.c)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${real})
file(READ ${real} text)
string(REPLACE "VALUES(16, 32, 8)" "VALUES(16, 32, 8, 3)" text "${text}")
file(CONFIGURE OUTPUT variants.c CONTENT "${text}" @ONLY)

add_library(sidestream_extra_variant SHARED ${CMAKE_CURRENT_BINARY_DIR}/variants.c)
target_link_libraries(sidestream_extra_variant PRIVATE sidestream_objects)
set_target_properties(sidestream_extra_variant PROPERTIES
  C_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
