add_library(sidestream_policy STATIC file.c locate.c match.c options.c parse.c text.c values.c)
set_target_properties(sidestream_policy PROPERTIES C_VISIBILITY_PRESET hidden)
target_link_libraries(sidestream_policy PRIVATE deps::inih)
