file(GLOB schemas CONFIGURE_DEPENDS *.proto)
set(generated_root ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated_root})

set(generated)
foreach(schema IN LISTS schemas)
  cmake_path(GET schema STEM stem)
  set(outputs ${generated_root}/schemas/${stem}.pb.cc ${generated_root}/schemas/${stem}.pb.h)
  add_custom_command(
    OUTPUT ${outputs}
    COMMAND protobuf::protoc -I${PROJECT_SOURCE_DIR} --cpp_out=${generated_root} ${schema}
    DEPENDS ${schema})
  list(APPEND generated ${outputs})
endforeach()

add_library(ballast_schemas STATIC ${generated})
target_include_directories(ballast_schemas SYSTEM PUBLIC ${generated_root})
target_link_libraries(ballast_schemas PUBLIC protobuf::libprotobuf-lite)

# For tools that need the headers but no library.
add_custom_target(ballast_schema_headers DEPENDS ${generated})
add_dependencies(ballast_schemas ballast_schema_headers)
