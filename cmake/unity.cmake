# For `cmake -C`: compiles each target as one file. Most of the time goes into headers, so a fresh
# build is several times quicker. To rebuild single files instead: cmake -B build -DCMAKE_UNITY_BUILD=OFF
set(CMAKE_UNITY_BUILD ON CACHE BOOL "")
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0 CACHE STRING "")
