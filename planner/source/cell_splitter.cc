#include "planner/source/cell_splitter.h"

#include <algorithm>
#include <bit>

#include "planner/source/cell_text.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace ballast {
namespace {

// A bit for each of the 32 bytes at `text` that is `wanted`.
inline uint32_t MaskOf(const char* text, char wanted) {
#ifdef __SSE2__
  const auto half = [&](const char* start) {
    const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(start));
    return uint32_t(_mm_movemask_epi8(_mm_cmpeq_epi8(bytes, _mm_set1_epi8(wanted))));
  };
  return half(text) | half(text + 16) << 16;
#else
  uint32_t mask = 0;
  for (int i = 0; i < 32; ++i) mask |= uint32_t{text[i] == wanted} << i;
  return mask;
#endif
}

}  // namespace

size_t ClosingQuote(std::string_view text, size_t place, bool& escapes) {
  for (;; place += 2) {
    place = text.find('"', place);
    if (place == std::string::npos || text[place + 1] != '"') return place;
    escapes = true;
  }
}

bool CellSplitter::blank() const {
  return std::ranges::all_of(cells(), [](std::string_view cell) { return Unpadded(cell).empty(); });
}

// The fast path. It gives up on a row that holds a quote.
bool CellSplitter::SplitUnquoted(std::string_view text) {
  const char delimiter = delimiter_;
  const char line_end = line_end_;
  const char* start = text.data();
  size_t count = 0;
  for (const char* at = start;; at += kVectorBytes) {
    const uint32_t ends = MaskOf(at, line_end);
    const uint32_t in_row = ~ends & (ends - 1);
    if ((MaskOf(at, '"') & in_row) != 0) return false;
    if (cells_.size() <= count + kVectorBytes) cells_.resize(2 * cells_.size());
    std::string_view* cells = cells_.data();
    for (uint32_t marks = MaskOf(at, delimiter) & in_row; marks != 0; marks &= marks - 1) {
      const char* end = at + std::countr_zero(marks);
      cells[count++] = {start, end};
      start = end + 1;
    }
    if (ends == 0) continue;
    const char* end = at + std::countr_zero(ends);
    cells[count] = WithoutBreaks({start, end});
    count_ = count + 1;
    bytes_ = end + 1 - text.data();
    return true;
  }
}

CellSplitter::Outcome CellSplitter::SplitQuoted(std::string_view text, bool last) {
  count_ = bytes_ = quoted_tabs_ = 0;
  if (!unescaped_.empty()) unescaped_.clear();
  for (;; ++bytes_) {
    const Outcome outcome = TakeCell(text, last);
    if (outcome != Outcome::kRow) return outcome;
    if (text[bytes_] == line_end_) break;
  }
  ++bytes_;
  return quoted_tabs_ > 0 ? WeighQuotedTabs(text) : Outcome::kRow;
}

// Takes the cell at bytes_, and moves that to the delimiter or line end after it.
CellSplitter::Outcome CellSplitter::TakeCell(std::string_view text, bool last) {
  const bool tabs = delimiter_ == '\t';
  const auto pads = [&](char c) { return c == ' ' && delimiter_ != ' ' && !tabs; };
  if (spaced_ && count_ > 0 && text[bytes_] == ' ') ++bytes_;
  size_t open = bytes_;
  while (pads(text[open])) ++open;
  if (text[open] != '"') {
    TakePlainCell(text);
    return Outcome::kRow;
  }
  bool escapes = false;
  const size_t close = ClosingQuote(text, open + 1, escapes);
  if (close == std::string::npos && !last) return Outcome::kNeedsMore;
  const std::string_view inside = text.substr(open + 1, close - open - 1);
  if (close != std::string::npos) {
    size_t after = close + 1;
    const auto trails = [&](char c) { return c == '\r' || c == '\n' || pads(c); };
    while (text[after] != line_end_ && trails(text[after])) ++after;
    if (text[after] == line_end_ || text[after] == delimiter_) {
      TakeQuotedCell(inside, escapes);
      bytes_ = after;
      return Outcome::kRow;
    }
  }
  // In "Big" Bob the quotes are text, since no reading of them moves the end of a cell or row.
  const bool matters = !tabs && (inside.find(line_end_) != std::string::npos ||
                                 inside.find(delimiter_) != std::string::npos);
  if (matters) return Outcome::kUnclosedQuote;
  TakePlainCell(text);
  return Outcome::kRow;
}

void CellSplitter::TakePlainCell(std::string_view text) {
  size_t end = bytes_;
  while (text[end] != line_end_ && text[end] != delimiter_) ++end;
  std::string_view cell = text.substr(bytes_, end - bytes_);
  if (text[end] == line_end_) cell = WithoutBreaks(cell);
  if (watching_ && cell.find_first_of("\r\n") != std::string::npos) stray_break_ = true;
  Push(padded_ ? Unpadded(cell) : cell);
  bytes_ = end;
}

void CellSplitter::TakeQuotedCell(std::string_view inside, bool escapes) {
  lines_ += std::ranges::count(inside, line_end_);
  if (delimiter_ == '\t') quoted_tabs_ += std::ranges::count(inside, '\t');
  if (!escapes) return Push(inside);
  std::string& cell = unescaped_.emplace_back();
  for (size_t i = 0; i < inside.size(); i += inside[i] == '"' ? 2 : 1) cell += inside[i];
  Push(cell);
}

// In a file that uses no quoting, "Big in one cell and 12" in a later one look like one quoted
// cell. Where the first line is a whole row, the reading that gives whole rows wins.
CellSplitter::Outcome CellSplitter::WeighQuotedTabs(std::string_view text) {
  const auto first_line = [&](std::string_view all) { return all.substr(0, all.find(line_end_)); };
  const auto starts_whole = [&](std::string_view all) {
    return size_t(std::ranges::count(first_line(all), '\t')) + 1 == width_;
  };
  if (!starts_whole(text)) return Outcome::kRow;
  bool whole_as_text = lines_ == 1;
  for (std::string_view rest = text.substr(0, bytes_); !rest.empty() && !whole_as_text;) {
    rest.remove_prefix(first_line(rest).size() + 1);
    whole_as_text = starts_whole(rest) && !rest.empty();
  }
  if (whole_as_text == (count_ == width_)) return Outcome::kDoubtfulQuote;
  if (!whole_as_text) return Outcome::kRow;
  lines_ = 1;
  const size_t end = first_line(text).size();
  for (count_ = bytes_ = 0; bytes_ <= end; ++bytes_) TakePlainCell(text);
  return Outcome::kRow;
}

void CellSplitter::Push(std::string_view cell) {
  if (count_ == cells_.size()) cells_.resize(2 * count_);
  cells_[count_++] = cell;
}

}  // namespace ballast
