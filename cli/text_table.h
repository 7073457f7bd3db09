#pragma once

#include <string>
#include <vector>

namespace ballast {

using TextTable = std::vector<std::vector<std::string>>;

// The rows, in columns. There is at least one, and all have the same length.
std::string TableText(const TextTable& table);

}  // namespace ballast
