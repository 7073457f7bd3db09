#pragma once

// The header is the first row that holds the columns asked for. These are the exceptions: a title
// that holds them too, and a row of data below a header that does not.

#include <span>

#include "planner/source/row_feed.h"
#include "planner/source/row_reading.h"

namespace ballast {

// `rows` are the top of a table without its blank rows, and `first` is the first of them that holds
// every column asked for. Throws an Error where the table shows no way to choose, and warns where
// the choice follows the rule but may be wrong.
const RowReading& ChooseHeader(std::span<const RowReading> rows, size_t first, RowFeed& feed);

// Throws an Error if --key is a number that may mean a column's place rather than its name, which
// only the first row can show.
void RefuseColumnNumber(const RowReading& first_row, const RowFeed& feed);

}  // namespace ballast
