#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ballast {

// Knows a table's header when it comes again, as it does in files that were joined.
class HeaderNames {
 public:
  enum class Match : uint8_t { kNone, kSame, kOtherCase, kReordered };

  explicit HeaderNames(const std::vector<std::string>& names);

  // Quick enough for every row, and false for nearly every cell that is not one of the names.
  bool MayHold(std::string_view cell) const {
    return cell.empty() || (starts_[uint8_t(cell.front())] && ends_[uint8_t(cell.back())]);
  }

  // Padding does not count. A header of one name only matches as it is written.
  Match Compare(std::span<const std::string_view> cells) const;

 private:
  std::vector<std::string> folded_;
  std::vector<std::string> names_;
  std::array<bool, 256> starts_{};
  std::array<bool, 256> ends_{};
};

}  // namespace ballast
