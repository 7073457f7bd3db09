ballast_library(worker ballast_common CURL::libcurl simdjson::simdjson spdlog::spdlog)
