add_executable(noop_worker EXCLUDE_FROM_ALL programs/noop_worker.cc)
target_compile_options(noop_worker PRIVATE ${BALLAST_WARNINGS})
target_link_libraries(noop_worker PRIVATE ballast::worker)
