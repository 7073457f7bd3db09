cmake_minimum_required(VERSION 3.25)
project(primes LANGUAGES CXX)

find_package(ballast REQUIRED)

add_executable(primes primes.cc)
target_link_libraries(primes PRIVATE ballast::worker)
