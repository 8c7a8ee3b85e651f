# find_package(sidestream) gives three targets:
#   sidestream::hints    the header; link this one
#   sidestream::shim     the library, as $<TARGET_FILE:sidestream::shim> in LD_PRELOAD; never link it
#   sidestream::command  the sidestream command
include("${CMAKE_CURRENT_LIST_DIR}/sidestream-targets.cmake")
