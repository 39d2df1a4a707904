# Each call fails in turn, through the --wrap of Linux's linkers.

file(STRINGS inject.c wraps REGEX "^WRAP\\(")
list(TRANSFORM wraps REPLACE "^[^,]*, ([a-z_]+),.*" "LINKER:--wrap=\\1")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS inject.c)

add_library(injection OBJECT inject.c turns.c ../fuzz/inline_worker.c ../unit/support_invariants.c)
target_include_directories(injection PUBLIC ../unit)
target_link_libraries(injection PUBLIC ergtop_core)
target_link_options(injection PUBLIC ${wraps})

add_executable(fail_machines machines.c compare.c)
target_link_libraries(fail_machines PRIVATE injection)
add_test(NAME faults/watch COMMAND fail_machines watch)
add_test(NAME faults/run COMMAND fail_machines run)
set_tests_properties(faults/watch faults/run PROPERTIES TIMEOUT 300)

if(TARGET ergtop_recording)
  add_executable(fail_reading reading.c ../../src/cli/reading.c ../../src/cli/inputs.c)
  target_link_libraries(fail_reading PRIVATE injection ergtop_recording)
  set(files recording/pipe recording/regions recording/two-ranks recording/separate-runs
            recording/marks-apart qmassa/0.7.0 qmassa/ours intel_json/plain intel_csv/ours
            macmon/plain nvidia_smi/two-gpus)
  list(TRANSFORM files PREPEND ${PROJECT_SOURCE_DIR}/tests/fuzz/corpus/)
  add_test(NAME faults/reading COMMAND fail_reading ${files})
  set_tests_properties(faults/reading PROPERTIES TIMEOUT 300)
  # Only for ./run. It takes minutes, so as for the machines the limit on time is each trial's own.
  add_test(NAME faults/every_reading CONFIGURATIONS Exhaustive COMMAND fail_reading ${files})
endif()
