# The client of Prometheus. It is a module, so that only `--prometheus` loads libcurl.
target_sources(ergtop_commands PRIVATE src/cli/prometheus/client.c)

option(ERGTOP_WITH_LIBCURL "Ask Prometheus, if libcurl and yajl are found" ON)
find_package(CURL 7.66 MODULE QUIET)
find_path(YAJL_INCLUDE_DIR yajl/yajl_parse.h)
find_library(YAJL_LIBRARY yajl)
if(NOT (ERGTOP_WITH_LIBCURL AND CURL_FOUND AND YAJL_INCLUDE_DIR AND YAJL_LIBRARY))
  message(STATUS "Left out: the option --prometheus. The packages libcurl4-openssl-dev and "
                 "libyajl-dev (or libcurl-devel and yajl-devel) bring it.")
  return()
endif()

set(module_dir ${PROJECT_SOURCE_DIR}/src/cli/prometheus/module)
add_library(ergtop-prometheus MODULE ${module_dir}/reply.c ${module_dir}/request.c)
target_include_directories(ergtop-prometheus SYSTEM PRIVATE ${YAJL_INCLUDE_DIR})
target_link_libraries(ergtop-prometheus PRIVATE ergtop_core CURL::libcurl ${YAJL_LIBRARY})
export_only(ergtop-prometheus ${module_dir}/exports.map)
add_dependencies(ergtop_program ergtop-prometheus)
set_property(SOURCE src/cli/prometheus/client.c APPEND PROPERTY COMPILE_DEFINITIONS ERGTOP_LIBCURL)
