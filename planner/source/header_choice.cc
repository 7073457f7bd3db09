#include "planner/source/header_choice.h"

#include <absl/strings/numbers.h>

#include <algorithm>

#include "common/error.h"
#include "common/text.h"
#include "planner/source/cell_text.h"
#include "planner/source/columns.h"
#include "planner/source/header_names.h"

namespace ballast {
namespace {

using TopRows = std::span<const RowReading>;

size_t FilledCells(const RowReading& row) {
  return std::ranges::count_if(row.cells, [](const auto& cell) { return !Unpadded(cell).empty(); });
}

// Amounts and dates count, however they are written.
bool IsFigure(std::string_view cell) {
  return cell.find_first_of("0123456789") != std::string::npos &&
         cell.find_first_not_of("0123456789 +-.,:/'%") == std::string::npos;
}

// The surest sign of a header: a name with nothing but figures below it.
bool HeadsFigures(TopRows rows, size_t place) {
  const RowReading& head = rows[place];
  for (size_t column = 0; column < head.cells.size(); ++column) {
    if (Unpadded(head.cells[column]).empty() || IsFigure(head.cells[column])) continue;
    bool figures = false;
    for (const RowReading& row : rows.subspan(place + 1)) {
      if (column >= row.cells.size() || Unpadded(row.cells[column]).empty()) continue;
      figures = row.delimiter == head.delimiter && IsFigure(row.cells[column]);
      if (!figures) break;
    }
    if (figures) return true;
  }
  return false;
}

// Whether a row above this one, with no blank row between, is at least as full and is `alike`.
template <typename Alike>
bool ContinuesRows(TopRows rows, size_t place, const Alike& alike) {
  for (size_t above = place; above > 0 && !rows[above].after_blank;) {
    --above;
    if (FilledCells(rows[above]) >= FilledCells(rows[place]) && alike(rows[above])) return true;
  }
  return false;
}

// In name,type and then A,customer the second row is no header. But one column has no shape to go
// by, and a row of data hardly holds two of the names.
void RefuseRowOfData(TopRows rows, size_t place, const RowFeed& feed) {
  const RowReading& row = rows[place];
  const auto same_shape = [&](const RowReading& above) {
    return above.delimiter == row.delimiter && above.cells.size() == row.cells.size() &&
           above.spaced == row.spaced;
  };
  if (row.columns_held > 1 || FilledCells(row) == 1) return;
  if (!ContinuesRows(rows, place, same_shape) || HeadsFigures(rows, place)) return;
  feed.Refuse(row.line, fmt::format("{} is in a row that looks like data, not like a header; check "
                                    "--key, or put a blank line between a title and the header",
                                    Quoted(feed.column(kKeyRole))));
}

// Whether the row at `later`, which also holds the columns, shows the one at `first` to be a title.
bool Supersedes(TopRows rows, size_t first, size_t later, const RowFeed& feed) {
  const RowReading& one = rows[first];
  const RowReading& other = rows[later];
  if (HeaderNames(one.cells).Compare(other.views()) != HeaderNames::Match::kNone) return false;
  // A header may leave a name out, as above an index, but then it has more than its first cell.
  const bool lone_title = FilledCells(one) == 1 && !Unpadded(one.cells.front()).empty();
  const bool same_shape = one.cells.size() == other.cells.size() && !lone_title;
  const bool blank_between = rows[first + 1].after_blank || other.after_blank;
  if (same_shape &&
      (std::ranges::any_of(other.cells, IsFigure) || (!blank_between && later > first + 1))) {
    return false;
  }
  const bool apart = same_shape
                         ? other.after_blank
                         : !ContinuesRows(rows, later, [](const RowReading&) { return true; });
  // One wide row among single cells is a key that holds a delimiter.
  const bool wide_below =
      later + 1 < rows.size() ? rows[later + 1].cells.size() > 1 : later == first + 1;
  const bool fuller = !same_shape && apart && wide_below && FilledCells(other) > FilledCells(one);
  const bool better = HeadsFigures(rows, later) || fuller;
  const bool only_titles_between =
      std::ranges::all_of(rows.subspan(first + 1, later - first - 1),
                          [](const RowReading& row) { return FilledCells(row) <= 1; });
  if (better && apart && only_titles_between && FilledCells(other) > 1) return true;
  const bool exact = std::ranges::count(one.cells, feed.column(kKeyRole)) > 0;
  const bool as_likely = apart && (later == first + 1 || !exact);
  if (!better && !as_likely) return false;
  feed.Refuse(other.line,
              fmt::format("this row and line {} both hold {}, so either could be the header; "
                          "remove the title, or give the column a name that no other cell has",
                          one.line, Quoted(feed.column(kKeyRole))));
}

}  // namespace

const RowReading& ChooseHeader(TopRows rows, size_t first, const RowFeed& feed) {
  size_t header = first;
  for (size_t later = first + 1; later < rows.size(); ++later) {
    if (rows[later].columns_held < rows[first].columns_held) continue;
    if (HeadsFigures(rows, header)) break;
    if (Supersedes(rows, header, later, feed)) header = later;
  }
  RefuseRowOfData(rows, header, feed);
  return rows[header];
}

void RefuseColumnNumber(const RowReading& first_row, const RowFeed& feed) {
  const std::string& key = feed.column(kKeyRole);
  if (key.empty() || key.find_first_not_of("0123456789") != std::string::npos) return;
  const auto may_be_place = [&](const std::string& name) {
    uint32_t number = 0;
    return name.empty() || (absl::SimpleAtoi(name, &number) && number <= first_row.cells.size());
  };
  // A year is a name, and so are the 0,1,2 that some programs write above unnamed columns.
  const bool numbers_columns =
      first_row.cells.size() > 1 && std::ranges::all_of(first_row.cells, may_be_place);
  if (HoldsColumn(first_row.views(), key) && (!may_be_place(key) || numbers_columns)) return;
  Fail(
      "{}: --key {} as a column's number needs --no-header, and as a name a header with no title "
      "above it; the first row holds {}",
      feed.origin(), key, ListOfNames(first_row.views()));
}

}  // namespace ballast
