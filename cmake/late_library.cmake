# For a shared library that the program loads only when a command needs it. Sets `variable` to the
# name that the linker records for it, which is the name to load. A static library has none.
function(find_loader_name variable stem function)
  set(probe ${PROJECT_BINARY_DIR}/probes/${function})
  file(WRITE ${probe}.c "char ${function}(void);\nint main(void) { return ${function}(); }\n")
  try_compile(is_linked ${probe}.build ${probe}.c LINK_LIBRARIES ${ARGN} COPY_FILE ${probe})
  set(name "")
  if(is_linked)
    file(STRINGS ${probe} name REGEX "lib${stem}[.0-9]*\\.(so|dylib)[.0-9]*$" LIMIT_COUNT 1)
  endif()
  set(${variable} "${name}" PARENT_SCOPE)
endfunction()

# The linker drops the library, but the build's search path still gets its folder.
function(load_late source definition)
  target_sources(ergtop_commands PRIVATE ${source})
  set_property(SOURCE ${source} APPEND PROPERTY COMPILE_DEFINITIONS ${definition}="${${definition}}")
  target_link_libraries(ergtop_commands PRIVATE ${ARGN})
  target_link_options(ergtop_commands INTERFACE ${DROP_UNUSED_LIBRARIES})
endfunction()
