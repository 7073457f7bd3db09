#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ballast {

struct NumberedQuery {
  std::string sql;                 // With $1, $2 and so on.
  std::vector<std::string> names;  // Of those, in order.
};

// Rewrites each :name as PostgreSQL wants it. Strings, quoted names, comments, ::casts and array
// slices stay as they are.
NumberedQuery NumberParameters(std::string_view sql);

}  // namespace ballast
