cmake_minimum_required(VERSION 3.20)
project(ergtop VERSION 0.2.0 LANGUAGES C)

option(ERGTOP_WERROR "Treat warnings as errors" OFF)
set(ERGTOP_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined or thread")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

string(TOLOWER ${CMAKE_SYSTEM_NAME} platform)
if(NOT platform MATCHES "^(linux|darwin)$")
  message(FATAL_ERROR "ergtop runs on Linux and macOS, not on ${CMAKE_SYSTEM_NAME}.")
endif()
include(cmake/${platform}.cmake)

add_compile_definitions(ERGTOP_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wstrict-prototypes -Wmissing-prototypes
                    -Wformat=2 -Wvla)
if(ERGTOP_WERROR)
  add_compile_options(-Werror)
endif()
include(cmake/sanitize.cmake)

find_package(Threads REQUIRED)

# The core needs only the C library, as it is loaded into other people's programs.
file(GLOB core_sources CONFIGURE_DEPENDS src/base/*.c src/base/files/*.c src/base/os/*.c
     src/base/os/posix/*.c src/base/os/${platform}/*.c)
set(sample_writers json jsonl privacy recorder sample_table)
list(TRANSFORM sample_writers REPLACE ".+" "${PROJECT_SOURCE_DIR}/src/formats/write/\\0.c")
file(GLOB_RECURSE sampling_sources CONFIGURE_DEPENDS src/model/*.c src/sources/*.c src/monitor/*.c)
# What a sample on Linux does not touch is linked last, where it never becomes resident.
list(FILTER sampling_sources EXCLUDE REGEX "/src/sources/apple/")
file(GLOB_RECURSE later_sources CONFIGURE_DEPENDS
     src/sources/apple/*.c src/formats/write/*.c src/analysis/*.c src/api/*.c)
file(GLOB run_sources CONFIGURE_DEPENDS src/run/*.c src/run/marks/*.c src/run/measure/*.c)
list(APPEND core_sources ${sample_writers} ${sampling_sources} ${later_sources} ${run_sources})
list(REMOVE_DUPLICATES core_sources)
list(FILTER core_sources EXCLUDE REGEX "/src/(sources/variorum/helper/|base/rights\\.c$)")
add_library(ergtop_objects OBJECT ${core_sources})
target_include_directories(ergtop_objects PUBLIC include src .)
target_link_libraries(ergtop_objects PUBLIC Threads::Threads m ${CMAKE_DL_LIBS})

add_library(ergtop_core STATIC)
target_link_libraries(ergtop_core PUBLIC ergtop_objects)

add_library(ergtop SHARED)
target_link_libraries(ergtop PRIVATE ergtop_objects)
target_include_directories(ergtop PUBLIC include)
set_target_properties(ergtop PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
export_only(ergtop ${PROJECT_SOURCE_DIR}/src/api/exports.map)

# The live view's state, layout and drawing, which need no terminal.
file(GLOB view_sources CONFIGURE_DEPENDS src/cli/tui/*/*.c src/formats/charts/kinds.c)
add_library(ergtop_view STATIC ${view_sources})
target_link_libraries(ergtop_view PUBLIC ergtop_core)

file(GLOB program_sources CONFIGURE_DEPENDS
     src/cli/*.c src/cli/compat/*.c src/cli/serve/command.c src/cli/tui/watch.c src/base/rights.c
     src/run/sampler_process/*.c)
set(file_commands compare_files export export_trace in_reader plot reading replay report)
list(TRANSFORM file_commands REPLACE ".+" "${PROJECT_SOURCE_DIR}/src/cli/\\0.c")
list(REMOVE_ITEM program_sources ${file_commands})
list(FILTER program_sources EXCLUDE REGEX "/src/cli/(gzip|start_reader)\\.c$")
# What the program has in common with ergtop-reader, which runs the commands that read files.
add_library(ergtop_commands OBJECT ${program_sources})
target_link_libraries(ergtop_commands PUBLIC ergtop_view)
add_executable(ergtop_program src/cli/start_reader.c)
# Linked in their order, the files that sample lie together, and fewer pages become resident.
target_link_libraries(ergtop_program PRIVATE ergtop_commands ergtop_objects)
set_target_properties(ergtop_program PROPERTIES OUTPUT_NAME ergtop)

file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/compat)
foreach(tool intel_gpu_top macmon qmassa)
  file(CREATE_LINK ../ergtop ${PROJECT_BINARY_DIR}/compat/${tool} SYMBOLIC)
endforeach()

include(cmake/late_library.cmake)
set(CURSES_NEED_NCURSES ON)
set(CURSES_NEED_WIDE ON)
find_package(Curses QUIET)
if(CURSES_FOUND)
  find_loader_name(CURSES_FILE "n?cursesw?" newterm ${CURSES_LIBRARIES})
endif()
if(CURSES_FILE)
  load_late(src/cli/tui/watch_curses.c CURSES_FILE ${CURSES_LIBRARIES})
  target_include_directories(ergtop_commands SYSTEM PRIVATE ${CURSES_INCLUDE_DIRS})
else()
  target_sources(ergtop_commands PRIVATE src/cli/tui/watch_plain.c)
  message(STATUS "Left out: the full-screen view, for which a table is printed again and again. "
                 "The package libncurses-dev (or ncurses-devel) brings it.")
endif()

include(cmake/recordings.cmake)

# The only process that loads Variorum. The core looks for it beside the file that it is in.
if(platform STREQUAL linux)
  file(GLOB helper_sources CONFIGURE_DEPENDS src/sources/variorum/helper/*.c)
  add_executable(ergtop-variorum ${helper_sources})
  target_link_libraries(ergtop-variorum PRIVATE ergtop_core)
  add_dependencies(ergtop_program ergtop-variorum)
endif()

# A file of its own, as `pidof ergtop` would also find a fork of the program.
add_executable(signal-witness src/run/witness/main.c)
target_link_libraries(signal-witness PRIVATE ergtop_core)
add_dependencies(ergtop_program signal-witness)

# Each has its own copy of the core, so that it is one file to name in a variable.
set(plug_ins kokkos nvtx)
if(platform STREQUAL linux)
  list(APPEND plug_ins cupti)
endif()
foreach(name ${plug_ins})
  file(GLOB plug_in_sources CONFIGURE_DEPENDS plugins/${name}/*.c)
  add_library(ergtop-${name} MODULE ${plug_in_sources})
  target_link_libraries(ergtop-${name} PRIVATE ergtop_core)
  target_link_options(ergtop-${name} PRIVATE ${BIND_OWN_SYMBOLS})
  export_only(ergtop-${name} ${PROJECT_SOURCE_DIR}/plugins/${name}/exports.map)
  add_dependencies(ergtop_program ergtop-${name})
endforeach()

file(GLOB clock_sources src/base/os/${platform}/clock.c src/base/os/${platform}/wait.c)
add_executable(example_kernels examples/kernels.c ${clock_sources})
target_include_directories(example_kernels PRIVATE . src)
target_link_libraries(example_kernels PRIVATE ergtop m Threads::Threads)

add_executable(example_watch examples/watch.c)
target_link_libraries(example_watch PRIVATE ergtop)

include(cmake/simulator.cmake)
include(cmake/serve.cmake)
include(cmake/prometheus.cmake)
include(cmake/install.cmake)

enable_testing()
add_subdirectory(tests)
if(ERGTOP_SANITIZE OR CMAKE_CROSSCOMPILING_EMULATOR)
  include(cmake/quick_build.cmake)
elseif(EXISTS ${PROJECT_SOURCE_DIR}/bench/CMakeLists.txt)
  add_subdirectory(bench)
endif()
