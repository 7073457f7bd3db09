ballast_library(planner ballast_common absl::flat_hash_set absl::time nlohmann_json::nlohmann_json PostgreSQL::PostgreSQL simdjson::simdjson SQLite::SQLite3)
