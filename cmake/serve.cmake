# `serve`. Only its web server calls libevent, and is a module so that no other command loads that.
target_sources(ergtop_core PRIVATE src/cli/serve/dcgm.c
               src/cli/serve/device_counts.c src/cli/serve/exporter.c
               src/cli/serve/group_counts.c src/cli/serve/holders.c
               src/cli/serve/node_counts.c src/cli/serve/service.c)

option(ERGTOP_WITH_LIBEVENT "Serve metrics, if libevent is found" ON)
find_path(LIBEVENT_INCLUDE_DIR event2/http.h)
find_library(LIBEVENT_CORE_LIBRARY event_core)
find_library(LIBEVENT_EXTRA_LIBRARY event_extra)
if(NOT (ERGTOP_WITH_LIBEVENT AND LIBEVENT_INCLUDE_DIR AND LIBEVENT_CORE_LIBRARY
        AND LIBEVENT_EXTRA_LIBRARY))
  message(STATUS "Left out: the command serve. The package libevent-dev (or libevent-devel) brings it.")
  return()
endif()

add_library(ergtop-http MODULE src/cli/serve/http.c)
target_include_directories(ergtop-http PRIVATE src)
target_include_directories(ergtop-http SYSTEM PRIVATE ${LIBEVENT_INCLUDE_DIR})
target_link_libraries(ergtop-http PRIVATE ${LIBEVENT_EXTRA_LIBRARY} ${LIBEVENT_CORE_LIBRARY}
                      Threads::Threads)
add_dependencies(ergtop_program ergtop-http)
set_property(SOURCE src/cli/serve/command.c APPEND PROPERTY COMPILE_DEFINITIONS ERGTOP_LIBEVENT)

# For tests/prometheus/run. It lies beside the module, as the program does.
if(EXISTS ${PROJECT_SOURCE_DIR}/tests/prometheus/node.c)
  add_executable(prometheus_node EXCLUDE_FROM_ALL tests/prometheus/node.c)
  target_link_libraries(prometheus_node PRIVATE ergtop_core)
  add_dependencies(prometheus_node ergtop-http)
endif()
if(EXISTS ${PROJECT_SOURCE_DIR}/tests/prometheus/billed_node.c)
  add_executable(billed_node EXCLUDE_FROM_ALL tests/prometheus/billed_node.c)
  target_link_libraries(billed_node PRIVATE ergtop_core)
  add_dependencies(billed_node ergtop-http)
endif()
