#pragma once

// Named columns, as tables and queries have them.

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "planner/source/row_feed.h"

namespace ballast {

inline constexpr size_t kNoColumn = SIZE_MAX;

// Whether one of `names` is `wanted`, whatever its case and padding.
bool HoldsColumn(std::span<const std::string_view> names, std::string_view wanted);

// The places of the job's columns, or kNoColumn. Throws an Error if one is missing or ambiguous.
PerRole<size_t> FindColumns(std::span<const std::string_view> names, const RowFeed& feed);

// "a", "b", "c"
std::string ListOfNames(std::span<const std::string_view> names);

// For each name, what comes before its value in a JSON object: {"a": and then ,"b": and so on. So
// that no value hides another, a name that is empty or taken gets its column's number appended.
std::vector<std::string> JsonLabels(std::span<const std::string_view> names);

}  // namespace ballast
