ballast_library(broker ballast_common PkgConfig::prometheus spdlog::spdlog SQLite::SQLite3
                PkgConfig::deflate)
