file(GLOB sources CONFIGURE_DEPENDS program/*.c)
add_executable(hinted ${sources})
target_include_directories(hinted PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(hinted PRIVATE scenario_kit cuda::cudart cuda::cublas cuda::cublasLt
                                     ${CMAKE_DL_LIBS})
