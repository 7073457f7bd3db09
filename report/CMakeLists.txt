ballast_library(report ballast_client nlohmann_json::nlohmann_json)
