ballast_library(cli ballast_broker ballast_client ballast_planner ballast_report ballast_worker
                nlohmann_json::nlohmann_json PkgConfig::toml)
