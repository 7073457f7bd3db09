# ballast_bench_program(NAME LIBRARY...): built with the tests, so that it keeps compiling.
function(ballast_bench_program name)
  add_executable(${name} programs/${name}.cc)
  target_compile_options(${name} PRIVATE ${BALLAST_WARNINGS})
  target_link_libraries(${name} PRIVATE ${ARGN})
  if(NOT BALLAST_TESTS)
    set_target_properties(${name} PROPERTIES EXCLUDE_FROM_ALL ON)
  endif()
endfunction()

ballast_bench_program(noop_worker ballast::worker)
ballast_bench_program(fleet_model ballast_broker ballast_worker)
