#pragma once

#include <string>
#include <string_view>

namespace ballast {

// Without the spaces, no-break spaces, tabs and line ends around it.
std::string_view Unpadded(std::string_view text);

// Without the line ends after it.
inline std::string_view WithoutBreaks(std::string_view text) {
  while (!text.empty() && (text.back() == '\r' || text.back() == '\n')) text.remove_suffix(1);
  return text;
}

// Unpadded and in lower case, for comparing the names of columns.
std::string FoldedName(std::string_view name);

// Appends a cell of a CSV row, in quotes where it needs them.
void AppendCsvCell(std::string& out, std::string_view text);

// Whether `text` is a number as JSON writes them.
bool IsJsonNumber(std::string_view text);

}  // namespace ballast
