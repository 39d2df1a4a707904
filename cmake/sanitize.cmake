# The builds with ERGTOP_SANITIZE, which only serve for tests.
if(NOT ERGTOP_SANITIZE)
  return()
endif()

add_compile_options(-fsanitize=${ERGTOP_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
if(CMAKE_C_COMPILER_ID STREQUAL GNU AND ERGTOP_SANITIZE MATCHES address)
  # As with clang, only programs hold the runtime. They then start and end a third sooner.
  string(APPEND CMAKE_EXE_LINKER_FLAGS " -fsanitize=${ERGTOP_SANITIZE} -static-libasan"
         " -static-libubsan -no-pie -rdynamic")
else()
  add_link_options(-fsanitize=${ERGTOP_SANITIZE})
endif()

set_source_files_properties(src/analysis/fit/matrix.c PROPERTIES COMPILE_OPTIONS -O2
                            SKIP_PRECOMPILE_HEADERS ON)
# These checks slow the fit's inner loops tenfold. A fit has one thread, and ASan's own checks stay.
set_source_files_properties(src/analysis/fit/cells.c src/analysis/fit/sketch.c PROPERTIES
    COMPILE_OPTIONS "-O2;-fno-sanitize=thread,null,alignment,object-size,pointer-overflow"
    SKIP_PRECOMPILE_HEADERS ON)

# Call it once all targets exist. The usual build still finds an #include that is missing.
function(shorten_sanitized_build)
  foreach(target ergtop_objects ergtop_core ergtop_recording ergtop_commands ergtop_view ergtop-reader
                 test_support)
    if(TARGET ${target})
      target_precompile_headers(${target} PRIVATE <errno.h> <math.h> <pthread.h> <signal.h>
                                <stdatomic.h> <stdio.h> <stdlib.h> <string.h> <unistd.h>)
    endif()
  endforeach()
  # These take longer to optimise than their tests take to run.
  foreach(target ergtop_commands ergtop_view ergtop-reader)
    if(TARGET ${target})
      target_compile_options(${target} PRIVATE -O0)
    endif()
  endforeach()
endfunction()
