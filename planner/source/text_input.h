#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "planner/source/row_feed.h"

namespace ballast {

// Fills the start of a buffer and returns how much of it. 0 is the end.
using ReadBytes = std::function<size_t(char* buffer, size_t size)>;

// Reads a descriptor that stays open meanwhile.
ReadBytes BytesOf(int descriptor, std::string name);

inline constexpr std::string_view kUtf8Mark = "\xef\xbb\xbf";
inline constexpr char kEndOfFileMark = '\x1a';  // Ctrl-Z, from DOS and from Windows' copy.

// Of any charset.
bool StartsWithByteOrderMark(std::string_view text);

// Drops the marks that joining two files leaves at the start of a line. False if there are none.
inline bool DropSeam(std::string_view& lines) {
  if (lines.front() != kEndOfFileMark && lines.front() != kUtf8Mark.front()) [[likely]] {
    return false;
  }
  const size_t before = lines.size();
  if (lines.starts_with(kEndOfFileMark)) lines.remove_prefix(1);
  if (lines.starts_with(kUtf8Mark)) lines.remove_prefix(kUtf8Mark.size());
  return lines.size() < before;
}

// A stream of bytes, as blocks of whole lines.
class TextInput {
 public:
  enum class Kind : uint8_t {
    kNulSeparated,  // Exactly the bytes.
    kBytes,         // Converted to UTF-8 if a BOM or --encoding names a charset.
    kUtf8,          // The same, and it is an Error if the result is not UTF-8.
  };
  // This many bytes after a block may be read.
  static constexpr size_t kPadding = 64;

  TextInput(ReadBytes read, Kind kind, const RowFeed& feed);
  ~TextInput();

  // The next block, which starts with the last `unread` bytes of the one before. `line` is the
  // number of its first line, for messages. Even the last line has its line end.
  std::string_view Next(size_t unread, uint64_t line);
  // Whether the latest block was the last.
  bool done() const { return done_; }
  // A line feed, unless the lines end in NUL or in a carriage return alone. Known after Next.
  char line_end() const { return line_end_; }

  // False only if the latest block is sure to hold no line break of the other kind.
  bool mixed() const { return mixed_; }
  // For such a break in a row. `remedy` says how to make it part of a value.
  [[noreturn]] void RefuseStrayBreak(uint64_t line, std::string_view remedy) const;

  // Calls `take(text, line)` for each line, with its line end.
  template <typename Take>
  void ForEachLine(const Take& take) {
    uint64_t line = 1;
    do {
      for (std::string_view rest = Next(0, line); !rest.empty(); ++line) {
        if (kind_ != Kind::kNulSeparated) DropSeam(rest);
        const size_t size = rest.find(line_end_) + 1;
        if (size > kMaxRowBytes) feed_.RefuseLongRow(line);
        take(rest.substr(0, size), line);
        rest.remove_prefix(size);
      }
    } while (!done_);
  }

 private:
  class Decoder;

  void Fill(size_t least, uint64_t line);
  void ChooseCharset();
  void ChooseLineEnd();
  void EndLastLine();
  uint64_t LineAt(size_t offset, uint64_t first_line) const;
  void CheckUtf8(uint64_t line) const;

  ReadBytes read_;
  Kind kind_;
  const RowFeed& feed_;
  std::unique_ptr<Decoder> decoder_;
  std::string buffer_;
  size_t filled_ = 0;
  size_t block_ = 0;  // The size of the latest block, at the start of the buffer.
  char line_end_;
  bool line_end_known_;
  bool mixed_ = false;
  bool done_ = false;
};

}  // namespace ballast
