#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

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

}  // namespace ballast
