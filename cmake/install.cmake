# What `cmake --install` puts where. Files name each other by relative paths, so the tree can move.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(made ${PROJECT_BINARY_DIR}/to_install)
set(own_dir ${CMAKE_INSTALL_LIBDIR}/ergtop)
set(full_own_dir ${CMAKE_INSTALL_FULL_LIBDIR}/ergtop)

set(companions ergtop-kokkos ergtop-nvtx ergtop-sim signal-witness)
foreach(optional ergtop-cupti ergtop-http ergtop-prometheus ergtop-reader ergtop-variorum)
  if(TARGET ${optional})
    list(APPEND companions ${optional})
  endif()
endforeach()
add_custom_target(installable COMMENT "Built all that is installed")
add_dependencies(installable ergtop_program ergtop ${companions})

file(RELATIVE_PATH own_dir_from_bin ${CMAKE_INSTALL_FULL_BINDIR} ${full_own_dir})
set_property(SOURCE src/base/os/companion.c APPEND PROPERTY
             COMPILE_DEFINITIONS COMPANIONS_FROM_PROGRAM="${own_dir_from_bin}")
install(TARGETS ergtop_program)
install(TARGETS ${companions} DESTINATION ${own_dir})

# The drop-in names stay off PATH, where they would hide the real tools.
file(RELATIVE_PATH program_from_compat ${full_own_dir}/compat ${CMAKE_INSTALL_FULL_BINDIR}/ergtop)
file(GLOB drop_ins RELATIVE ${PROJECT_BINARY_DIR}/compat ${PROJECT_BINARY_DIR}/compat/*)
file(MAKE_DIRECTORY ${made}/compat)
foreach(tool ${drop_ins})
  file(CREATE_LINK ${program_from_compat} ${made}/compat/${tool} SYMBOLIC)
endforeach()
install(DIRECTORY ${made}/compat DESTINATION ${own_dir})

set_property(TARGET ergtop PROPERTY
             INTERFACE_INCLUDE_DIRECTORIES $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
install(TARGETS ergtop EXPORT ergtop INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES include/ergtop.h TYPE INCLUDE)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/ergtop)
write_basic_package_version_file(${made}/ergtopConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(EXPORT ergtop NAMESPACE ergtop:: FILE ergtopConfig.cmake DESTINATION ${package_dir})
install(FILES ${made}/ergtopConfigVersion.cmake DESTINATION ${package_dir})

file(RELATIVE_PATH include_from_lib ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(packaging/ergtop.pc.in ${made}/ergtop.pc @ONLY)
install(FILES ${made}/ergtop.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

install(FILES packaging/completion.bash RENAME ergtop
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(DIRECTORY docs/ TYPE DOC)
install(FILES CHANGELOG.md LICENSE TYPE DOC)
if(DYGRAPHS_LICENCE)
  install(FILES ${DYGRAPHS_LICENCE} TYPE DOC RENAME dygraphs-copyright)
endif()

if(TARGET ergtop-http)
  install(FILES packaging/grafana/ergtop.json DESTINATION ${CMAKE_INSTALL_DATADIR}/ergtop/grafana)
  install(FILES packaging/prometheus/ergtop.rules.yml
          DESTINATION ${CMAKE_INSTALL_DATADIR}/ergtop/prometheus)
  # The unit names the program in full, and `cmake --install --prefix` comes after configuring.
  install(CODE "
    get_filename_component(prefix \"\${CMAKE_INSTALL_PREFIX}/\" ABSOLUTE)
    get_filename_component(CMAKE_INSTALL_FULL_BINDIR [[${CMAKE_INSTALL_BINDIR}]] ABSOLUTE
                           BASE_DIR \"\${prefix}\")
    configure_file([[${PROJECT_SOURCE_DIR}/packaging/systemd/ergtop.service.in]]
                   [[${made}/ergtop.service]] @ONLY)
    file(INSTALL [[${made}/ergtop.service]] DESTINATION \"\${prefix}/lib/systemd/system\")
    file(REMOVE [[${made}/ergtop.service]])")
endif()

find_program(SCDOC_PROGRAM scdoc)
if(NOT SCDOC_PROGRAM)
  message(STATUS "Left out: the man pages. The package scdoc brings them.")
elseif(CMAKE_CROSSCOMPILING OR ERGTOP_SANITIZE)
  message(STATUS "Left out: the man pages, for which the build would have to run this program.")
else()
  file(GLOB man_sources CONFIGURE_DEPENDS man/*)
  add_custom_command(OUTPUT ${made}/ergtop.1 ${made}/libergtop.3
                     COMMAND ${PROJECT_SOURCE_DIR}/man/make-pages ${SCDOC_PROGRAM}
                             $<TARGET_FILE:ergtop_program> ${made}
                     DEPENDS ergtop_program include/ergtop.h examples/watch.c ${man_sources}
                     VERBATIM)
  add_custom_target(man_pages ALL DEPENDS ${made}/ergtop.1 ${made}/libergtop.3)
  add_dependencies(installable man_pages)
  install(FILES ${made}/ergtop.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
  install(FILES ${made}/libergtop.3 DESTINATION ${CMAKE_INSTALL_MANDIR}/man3)
endif()
