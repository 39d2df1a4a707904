# A new test_*.py needs no line here.
if(NOT PYTHON_PROGRAM)
  return()
endif()

add_library(stand_in_driver SHARED stand_in_driver.c)
target_link_libraries(stand_in_driver PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(stand_in_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1)

add_library(stand_in_cupti MODULE stand_in_cupti.c)
target_include_directories(stand_in_cupti PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(stand_in_cupti PRIVATE stand_in_driver Threads::Threads)

add_executable(cuda_program program.c ../unit/support_schedule.c
                            ${PROJECT_SOURCE_DIR}/src/base/os/linux/clock.c)
target_include_directories(cuda_program PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(cuda_program PRIVATE stand_in_driver ergtop m Threads::Threads ${CMAKE_DL_LIBS})

file(GLOB cupti_tests CONFIGURE_DEPENDS test_*.py)
# TSan waits a second at each exit, and these have the same threads as test_kernels.
if(ERGTOP_SANITIZE STREQUAL thread)
  list(FILTER cupti_tests EXCLUDE REGEX "/test_(missing|replay)\\.py$")
endif()
list(APPEND environment PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/program:${PROJECT_SOURCE_DIR}/tests/marks)
add_python_tests(${cupti_tests})
