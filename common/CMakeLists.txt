ballast_library(common ballast_schemas absl::flat_hash_map absl::strings fmt::fmt PkgConfig::zmq
                Threads::Threads)
