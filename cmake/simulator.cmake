# The simulator is a module, so that only those who ask for a simulation load it.
add_library(ergtop-sim MODULE sim/module.c)
target_link_libraries(ergtop-sim PRIVATE ergtop_core)
export_only(ergtop-sim ${PROJECT_SOURCE_DIR}/sim/exports.map)
add_dependencies(ergtop ergtop-sim)
add_dependencies(ergtop_program ergtop-sim)

# Tests and benchmarks call the simulator directly, so it is in the core's archive. A linker takes
# from an archive only what is called, and nothing in src/ or plugins/ calls it.
file(GLOB_RECURSE sim_sources CONFIGURE_DEPENDS sim/*.c)
list(REMOVE_ITEM sim_sources ${PROJECT_SOURCE_DIR}/sim/module.c)
target_sources(ergtop_core PRIVATE ${sim_sources})

# For a test that is built in another folder than the module, and asks a monitor for a simulation.
function(put_simulator_beside target)
  add_dependencies(${target} ergtop-sim)
  file(CREATE_LINK ${PROJECT_BINARY_DIR}/libergtop-sim.so
       ${CMAKE_CURRENT_BINARY_DIR}/libergtop-sim.so SYMBOLIC)
endfunction()
