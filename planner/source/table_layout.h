#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "planner/source/row_feed.h"
#include "planner/source/text_input.h"

namespace ballast {

// What the top of a table says about the rest.
struct TableLayout {
  char delimiter = ',';
  bool spaced = false;             // A space follows each delimiter, as in: id, name
  std::vector<std::string> names;  // Empty under --no-header.
  PerRole<size_t> columns{};       // From 0, or kNoColumn.
  size_t width = 0;                // The cells of the header, or else of the first row.
  std::string header;              // Its text, with its line end.
  uint64_t header_line = 0;
  bool titled = false;    // Text stands above it.
  bool ruled = false;     // A line of dashes stands below it, so the cells are padded.
  std::string_view rest;  // Of the input's latest block: the rows start here,
  uint64_t line = 1;      // on this line.
};

// For TextInput::RefuseStrayBreak.
inline constexpr std::string_view kQuoteTheCell = "put the cell in quotes";

// Reads up to the first row. Empty if the input holds nothing but blank rows. `usual` is the
// delimiter to take where the table shows none.
std::optional<TableLayout> FindTableLayout(TextInput& input, char usual, RowFeed& feed);

}  // namespace ballast
