add_library(sidestream_policy STATIC
  cover.c file.c locate.c match.c nearest.c options.c parse.c program.c settings.c text.c values.c
  warnings.c write.c)
set_target_properties(sidestream_policy PROPERTIES C_VISIBILITY_PRESET hidden)
target_link_libraries(sidestream_policy PRIVATE deps::inih)
