#pragma once

// Tells the delimiter of a table from the same sign in its cells.

#include <string_view>
#include <vector>

#include "planner/source/row_feed.h"
#include "planner/source/row_reading.h"

namespace ballast {

inline constexpr std::string_view kKnownDelimiters = "\t;|,";

// Whether `delimiter` would cut a properly quoted cell of the row that starts `text`.
bool CutsQuotedCell(std::string_view text, char delimiter, char line_end);

// For a table without a header. Each of `fits` is its first rows, read with a delimiter that parts
// them all, in the order of kKnownDelimiters. Throws an Error if two are as likely.
char ChooseDelimiter(std::vector<std::vector<RowReading>> fits, const RowFeed& feed);

}  // namespace ballast
