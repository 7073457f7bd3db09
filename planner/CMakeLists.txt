ballast_library(planner ballast_common nlohmann_json::nlohmann_json PostgreSQL::PostgreSQL simdjson::simdjson SQLite::SQLite3)
