# A new unit/test_*.c or program/test_*.py needs no line here. On a Mac, macos/suites.txt applies.

include(${platform}.cmake)

# Each is named FOLDER/MODULE, and gets the caller's `environment`.
function(add_python_tests)
  foreach(source ${ARGN})
    get_filename_component(folder ${source} DIRECTORY)
    string(REGEX REPLACE ".*/([^/]+/[^/]+)\\.py$" "\\1" suite ${source})
    choose_python_arguments(${suite} arguments)
    if(arguments)
      add_test(NAME ${suite} COMMAND ${PYTHON_PROGRAM} ${arguments} WORKING_DIRECTORY ${folder})
      set_tests_properties(${suite} PROPERTIES ENVIRONMENT "${environment}" TIMEOUT 300)
    endif()
  endforeach()
endfunction()

find_path(CMOCKA_INCLUDE_DIR cmocka.h)
find_library(CMOCKA_LIBRARY cmocka)
if(CMOCKA_INCLUDE_DIR AND CMOCKA_LIBRARY)
  file(GLOB support_sources CONFIGURE_DEPENDS unit/support*.c)
  add_library(test_support STATIC ${support_sources})
  target_include_directories(test_support PUBLIC unit)
  target_include_directories(test_support SYSTEM PUBLIC ${CMOCKA_INCLUDE_DIR})
  target_link_libraries(test_support PUBLIC ergtop_view ${CMOCKA_LIBRARY})
  put_simulator_beside(test_support)

  file(GLOB unit_tests CONFIGURE_DEPENDS unit/test_*.c)
  if(TARGET ergtop_recording)
    target_link_libraries(test_support PUBLIC ergtop_recording)
  else()
    list(FILTER unit_tests EXCLUDE REGEX "/test_recording[a-z_]*\\.c$")
  endif()
  # Emulated code is as slow as sanitized code.
  if(ERGTOP_SANITIZE OR CMAKE_CROSSCOMPILING_EMULATOR)
    target_compile_definitions(test_support PUBLIC SANITIZED)
    # The tests' own files take longer to optimise than to run.
    target_compile_options(test_support INTERFACE -O0)
  endif()
  # These repeat test_run's work for many seeds, and give the same figures sooner without workers.
  set(trials truth region_truth jetson_regions run_shares "(run|region|call)_accuracy")
  list(JOIN trials | trials)
  add_library(inline_worker OBJECT fuzz/inline_worker.c)
  target_link_libraries(inline_worker PRIVATE ergtop_core)
  # TSan has nothing to find in the fit, the readers or the view's drawing, which have one thread.
  if(ERGTOP_SANITIZE STREQUAL thread)
    set(without_threads compare "fit(_[a-z_]*)?" damaged_files recording_reader view)
    list(JOIN without_threads | without_threads)
    list(FILTER unit_tests EXCLUDE REGEX "/test_(${without_threads}|${trials})\\.c$")
  endif()
  # On a Mac, a program cannot give its own clock to a plug-in.
  if(NOT platform STREQUAL linux)
    list(FILTER unit_tests EXCLUDE REGEX "/test_fit_plug_in\\.c$")
  endif()
  set_property(SOURCE unit/test_fit_plug_in.c PROPERTY
               COMPILE_DEFINITIONS KOKKOS_PLUG_IN="$<TARGET_FILE:ergtop-kokkos>")
  foreach(source ${unit_tests})
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE test_support)
    if(name MATCHES "^test_(${trials})$")
      target_link_libraries(${name} PRIVATE inline_worker)
    endif()
    add_test(NAME unit/${name} COMMAND ${name})
    set_tests_properties(unit/${name} PROPERTIES TIMEOUT 300)
  endforeach()
else()
  message(STATUS "Left out: the unit tests. The package libcmocka-dev (or libcmocka-devel) brings them.")
endif()

find_program(PYTHON_PROGRAM python3)
if(PYTHON_PROGRAM)
  set(environment
      ERGTOP=$<TARGET_FILE:ergtop_program>
      ERGTOP_LIBRARY=$<TARGET_FILE:ergtop>
      ERGTOP_EXAMPLE=$<TARGET_FILE:example_watch>
      ERGTOP_CC=${CMAKE_C_COMPILER}
      ERGTOP_SANITIZE=${ERGTOP_SANITIZE}
      ERGTOP_CURSES=$<BOOL:${CURSES_FILE}>
      ERGTOP_JANSSON=$<TARGET_EXISTS:ergtop_recording>
      ERGTOP_SQLITE=$<BOOL:${reads_databases}>
      ERGTOP_YAJL=$<BOOL:${reads_json_timelines}>
      ERGTOP_LIBCURL=$<TARGET_EXISTS:ergtop-prometheus>
      ERGTOP_LIBEVENT=$<TARGET_EXISTS:ergtop-http>
      PYTHONDONTWRITEBYTECODE=1)
  file(GLOB program_tests CONFIGURE_DEPENDS program/test_*.py)
  # The sanitizers need /proc/self and ptrace, which a process with file capabilities is denied.
  if(ERGTOP_SANITIZE)
    list(FILTER program_tests EXCLUDE REGEX "/test_capabilities\\.py$")
  endif()
  # The manual's examples repeat what other suites do.
  if(ERGTOP_SANITIZE)
    list(FILTER program_tests EXCLUDE REGEX "/test_manual\\.py$")
  endif()
  # Files are read in one thread.
  if(ERGTOP_SANITIZE STREQUAL thread)
    set(of_files bill by_rank export import logs merge profilers real_timelines report summaries
                 tegrastats timelines timelines_matching)
    list(JOIN of_files | of_files)
    list(FILTER program_tests EXCLUDE REGEX "/test_(${of_files})\\.py$")
  endif()
  add_python_tests(${program_tests})
else()
  message(STATUS "Left out: the tests of the whole program. The package python3 brings them.")
endif()

add_subdirectory(marks)
add_subdirectory(macos)
if(platform STREQUAL linux)
  add_subdirectory(cupti)
  add_subdirectory(endurance)
  # These replace the workers so that they run in one thread, where TSan has nothing to find.
  if(NOT ERGTOP_SANITIZE STREQUAL thread)
    add_subdirectory(faults)
    add_subdirectory(fuzz)
  endif()
  add_subdirectory(nvidia)
else()
  message(STATUS "Left out, as they need Linux: tests/cupti, endurance, faults, fuzz and nvidia.")
endif()
