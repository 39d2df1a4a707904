# For builds that only serve tests. The usual build still finds an #include that is missing.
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
