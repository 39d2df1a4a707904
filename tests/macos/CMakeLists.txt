# On a Mac, and in the build of `run`: the C files here assert layouts against the system's headers.
if(platform STREQUAL darwin)
  file(GLOB assertions CONFIGURE_DEPENDS *.c)
  if(assertions)
    add_library(macos_assertions OBJECT ${assertions})
    target_link_libraries(macos_assertions PRIVATE ergtop_core)
  endif()
  return()
endif()

# On Linux: those files of src/base/os/darwin that need only POSIX take the place of Linux's.
function(link_darwin_files target)
  list(TRANSFORM ARGN REPLACE ".+" "${PROJECT_SOURCE_DIR}/src/base/os/darwin/\\0.c")
  target_sources(${target} PRIVATE ${ARGN})
endfunction()

if(TARGET test_support)
  add_executable(test_darwin on_linux/test_darwin.c)
  link_darwin_files(test_darwin children descriptors memory_file)
  # Linux has its wait in one file with its clocks, so the other goes by another name.
  add_library(darwin_wait OBJECT)
  link_darwin_files(darwin_wait wait)
  target_compile_definitions(darwin_wait PRIVATE clock_wait_until=darwin_wait_until)
  target_link_libraries(darwin_wait PRIVATE ergtop_core)
  target_link_libraries(test_darwin PRIVATE darwin_wait rt)

  add_executable(test_darwin_processes on_linux/test_darwin_processes.c)
  link_darwin_files(test_darwin_processes native proc_files)
  foreach(name test_darwin test_darwin_processes)
    target_link_libraries(${name} PRIVATE test_support)
    add_test(NAME macos/${name} COMMAND ${name})
    set_tests_properties(macos/${name} PROPERTIES TIMEOUT 300)
  endforeach()
endif()

if(PYTHON_PROGRAM)
  add_executable(ergtop_like_mac $<TARGET_OBJECTS:ergtop_program>)
  link_darwin_files(ergtop_like_mac children descriptors)
  target_link_libraries(ergtop_like_mac PRIVATE $<TARGET_PROPERTY:ergtop_program,LINK_LIBRARIES>)
  add_dependencies(ergtop_like_mac ergtop_program)
  list(APPEND environment ERGTOP=$<TARGET_FILE:ergtop_like_mac>
       PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/program)
  add_python_tests(${CMAKE_CURRENT_SOURCE_DIR}/test_like_mac.py)
endif()
