#pragma once

// Tells a table's header from a title or a row of data that happens to hold the same names.

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "planner/source/row_feed.h"

namespace ballast {

// One way to read a row near the top of a table.
struct RowReading {
  char delimiter = ',';
  std::vector<std::string> cells;
  size_t start = 0;
  size_t end = 0;
  uint64_t line = 1;
  size_t columns_held = 0;  // Of those asked for.
  bool spaced = false;      // A space follows each delimiter.
  bool after_blank = false;
  bool stray_break = false;

  std::vector<std::string_view> views() const { return {cells.begin(), cells.end()}; }
};

// `rows` are the top of a table without its blank rows, and `first` is the first of them that holds
// every column asked for. Throws an Error where a wrong choice could lose rows.
const RowReading& ChooseHeader(std::span<const RowReading> rows, size_t first, const RowFeed& feed);

// Throws an Error if --key is a number that may mean a column's place rather than its name, which
// only the first row can show.
void RefuseColumnNumber(const RowReading& first_row, const RowFeed& feed);

}  // namespace ballast
