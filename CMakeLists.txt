cmake_minimum_required(VERSION 3.25)
project(ballast VERSION 0.1.0 LANGUAGES C CXX)

option(BALLAST_TESTS "Build the test suite" OFF)
option(BALLAST_WERROR "Treat compiler warnings as errors" OFF)
set(BALLAST_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined or thread")

include(cmake/toolchain.cmake)
include(cmake/dependencies.cmake)

add_subdirectory(schemas)
add_subdirectory(common)
add_subdirectory(client)
add_subdirectory(planner)
add_subdirectory(broker)
add_subdirectory(worker)
add_subdirectory(report)
add_subdirectory(cli)
include(cmake/package.cmake)

if(BALLAST_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
