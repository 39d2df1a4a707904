# A new test_*.py needs no line here. `make test-kokkos` runs those in real/.
if(NOT PYTHON_PROGRAM)
  return()
endif()

add_executable(marks_driver driver.c)
target_link_libraries(marks_driver PRIVATE ergtop Threads::Threads ${CMAKE_DL_LIBS})
add_library(logging_tool MODULE logging_tool.c)
add_library(stand_in_hip MODULE stand_in_hip.c)
target_link_libraries(stand_in_hip PRIVATE ${CMAKE_DL_LIBS})
target_include_directories(marks_driver PRIVATE ${PROJECT_SOURCE_DIR})
target_include_directories(logging_tool PRIVATE ${PROJECT_SOURCE_DIR})

file(GLOB marks_tests CONFIGURE_DEPENDS test_*.py)
# Python cannot load code that was built with a sanitizer.
if(ERGTOP_SANITIZE)
  list(FILTER marks_tests EXCLUDE REGEX "/test_python[a-z_]*\\.py$")
endif()
list(APPEND environment PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/program:${PROJECT_SOURCE_DIR}/python)

add_python_tests(${marks_tests})
