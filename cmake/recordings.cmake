# The commands that read recordings, and the page's embedded files.
option(ERGTOP_WITH_JANSSON "Read recordings, if jansson and zlib are found" ON)
option(ERGTOP_WITH_DYGRAPHS "Let the page's charts zoom, if dygraphs is found" ON)
find_path(JANSSON_INCLUDE_DIR jansson.h)
find_library(JANSSON_LIBRARY jansson)
find_package(ZLIB QUIET)
if(NOT (ERGTOP_WITH_JANSSON AND JANSSON_INCLUDE_DIR AND JANSSON_LIBRARY AND ZLIB_FOUND))
  message(STATUS "Left out: the commands that read recordings, and gzip. The packages "
                 "libjansson-dev and zlib1g-dev (or jansson-devel and zlib-devel) bring them.")
  return()
endif()

find_file(DYGRAPHS_SCRIPT dygraph.min.js PATH_SUFFIXES share/javascript/dygraphs)
find_file(DYGRAPHS_STYLE dygraph.min.css PATH_SUFFIXES share/javascript/dygraphs)
find_file(DYGRAPHS_LICENCE copyright PATH_SUFFIXES share/doc/libjs-dygraphs)
if(NOT (ERGTOP_WITH_DYGRAPHS AND DYGRAPHS_SCRIPT AND DYGRAPHS_STYLE AND DYGRAPHS_LICENCE))
  set(DYGRAPHS_SCRIPT "")
  set(DYGRAPHS_STYLE "")
  set(DYGRAPHS_LICENCE "")
  message(STATUS "Left out: zooming in the HTML report. The package libjs-dygraphs brings it.")
endif()

include(cmake/embed.cmake)
set(embedded "#include \"formats/charts/page.h\"\n")
embed_text(embedded PAGE_STYLE ${PROJECT_SOURCE_DIR}/src/formats/charts/page.css)
embed_text(embedded PAGE_SCRIPT ${PROJECT_SOURCE_DIR}/src/formats/charts/page.js)
foreach(name DYGRAPHS_SCRIPT DYGRAPHS_STYLE DYGRAPHS_LICENCE)
  embed_text(embedded ${name} "${${name}}")
endforeach()
file(GENERATE OUTPUT embedded.c CONTENT "${embedded}")

file(GLOB_RECURSE recording_sources CONFIGURE_DEPENDS src/formats/read/*.c src/formats/charts/*.c)
list(FILTER recording_sources EXCLUDE REGEX "/kinds\\.c$") # the view has it, in every build
add_library(ergtop_recording STATIC ${recording_sources} ${PROJECT_BINARY_DIR}/embedded.c)
target_compile_definitions(ergtop_recording PUBLIC ERGTOP_JANSSON)
target_include_directories(ergtop_recording SYSTEM PUBLIC ${JANSSON_INCLUDE_DIR})
target_link_libraries(ergtop_recording PUBLIC ergtop_view ${JANSSON_LIBRARY} ZLIB::ZLIB)

# A second program, so that the commands that sample load none of the readers' libraries.
add_executable(ergtop-reader ${file_commands} src/cli/tui/player.c)
target_link_libraries(ergtop-reader PRIVATE ergtop_commands ergtop_recording)
add_dependencies(ergtop_program ergtop-reader)

find_loader_name(ZLIB_FILE z zlibVersion ${ZLIB_LIBRARIES})
load_late(src/cli/gzip.c ZLIB_FILE ZLIB::ZLIB)
if(NOT ZLIB_FILE)
  message(STATUS "Left out: writing gzip, for which zlib must be a shared library.")
endif()
set_property(SOURCE src/cli/main.c src/cli/file_commands.c APPEND PROPERTY
             COMPILE_DEFINITIONS ERGTOP_JANSSON)
