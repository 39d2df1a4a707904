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
