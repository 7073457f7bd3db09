#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ballast {

// The first quote from `place` on that is not doubled. Sets `escapes` if it passes one that is.
size_t ClosingQuote(std::string_view text, size_t place, bool& escapes);

// Splits the rows of a table into cells.
class CellSplitter {
 public:
  enum class Outcome : uint8_t {
    kRow,
    kNeedsMore,      // A quoted cell goes on past the end of the text.
    kUnclosedQuote,  // It never ends, or not where a cell does.
    kDoubtfulQuote,  // Between tabs: the quotes may be text, or hold a cell of several lines.
  };

  CellSplitter(char delimiter, char line_end)
      : delimiter_(delimiter), line_end_(line_end), cells_(kVectorBytes + 1) {}

  // Tells quotes that are text from those that are not, where tabs part the cells.
  void ExpectWidth(size_t cells) { width_ = cells; }
  // That space is then no part of the cell.
  void ExpectSpaceAfterDelimiter() { spaced_ = true; }
  // Nor is any space around a cell, unless it is in quotes.
  void ExpectPadding() { spaced_ = padded_ = true; }
  // Makes stray_break() work, at a cost.
  void WatchForStrayBreaks(bool watch) { watching_ = watch; }

  // Splits the first row of `text`, which is whole lines and then TextInput::kPadding bytes that
  // may be read. With `last`, no more text can follow.
  Outcome Split(std::string_view text, bool last) {
    lines_ = 1;
    stray_break_ = false;
    return !spaced_ && !watching_ && SplitUnquoted(text) ? Outcome::kRow : SplitQuoted(text, last);
  }

  // These describe the latest row. After kUnclosedQuote, lines() goes up to the opening quote.
  std::span<const std::string_view> cells() const { return {cells_.data(), count_}; }
  size_t bytes() const { return bytes_; }
  uint64_t lines() const { return lines_; }
  bool blank() const;
  // Whether a cell holds a line break outside quotes.
  bool stray_break() const { return stray_break_; }

 private:
  static constexpr size_t kVectorBytes = 32;

  bool SplitUnquoted(std::string_view text);
  Outcome SplitQuoted(std::string_view text, bool last);
  Outcome TakeCell(std::string_view text, bool last);
  void TakePlainCell(std::string_view text);
  void TakeQuotedCell(std::string_view inside, bool escapes);
  Outcome WeighQuotedTabs(std::string_view text);
  void Push(std::string_view cell);

  char delimiter_;
  char line_end_;
  bool spaced_ = false;
  bool padded_ = false;
  bool watching_ = false;
  bool stray_break_ = false;
  size_t width_ = 0;
  std::vector<std::string_view> cells_;  // Only the first count_ are in use.
  size_t count_ = 0;
  size_t bytes_ = 0;
  uint64_t lines_ = 0;
  size_t quoted_tabs_ = 0;
  std::deque<std::string> unescaped_;
};

}  // namespace ballast
