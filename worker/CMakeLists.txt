ballast_library(worker ballast_common simdjson::simdjson spdlog::spdlog)
# Only the headers: executor/libcurl.h loads the library.
target_include_directories(ballast_worker SYSTEM PRIVATE ${CURL_INCLUDE_DIRS})

# For programs with handlers, in this tree or through find_package(ballast).
add_library(ballast::worker ALIAS ballast_worker)
target_include_directories(ballast_worker INTERFACE include)

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/ballast)
configure_package_config_file(ballast-config.cmake.in ballast-config.cmake
                              INSTALL_DESTINATION ${package_folder}
                              PATH_VARS CMAKE_INSTALL_INCLUDEDIR CMAKE_INSTALL_LIBDIR)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/ballast-config.cmake DESTINATION ${package_folder}
        COMPONENT library)
install(TARGETS ballast_worker ballast_common ballast_schemas ARCHIVE COMPONENT library)
install(DIRECTORY include/ TYPE INCLUDE COMPONENT library)
