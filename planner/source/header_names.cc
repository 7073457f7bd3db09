#include "planner/source/header_names.h"

#include <absl/strings/ascii.h>

#include <algorithm>

#include "planner/source/cell_text.h"

namespace ballast {
namespace {

// Without the empty cells at the end of the row.
template <typename Cells>
std::vector<std::string> FoldedNames(const Cells& cells) {
  std::vector<std::string> names(cells.size());
  std::ranges::transform(cells, names.begin(), FoldedName);
  while (!names.empty() && names.back().empty()) names.pop_back();
  return names;
}

}  // namespace

HeaderNames::HeaderNames(const std::vector<std::string>& names)
    : folded_(FoldedNames(names)), names_(names) {
  const auto admit = [](std::array<bool, 256>& bytes, char c) {
    bytes[' '] = bytes[uint8_t(absl::ascii_tolower(c))] = true;
    bytes[uint8_t(absl::ascii_toupper(c))] = true;
  };
  for (const std::string& name : names) {
    for (const std::string_view form : {std::string_view(name), Unpadded(name)}) {
      if (form.empty()) continue;
      admit(starts_, form.front());
      admit(ends_, form.back());
    }
  }
}

HeaderNames::Match HeaderNames::Compare(std::span<const std::string_view> cells) const {
  const auto may_be_name = [&](std::string_view cell) { return MayHold(Unpadded(cell)); };
  if (folded_.empty() || !std::ranges::all_of(cells, may_be_name)) return Match::kNone;
  if (folded_.size() == 1 && cells.front() != names_.front()) return Match::kNone;
  const std::vector<std::string> names = FoldedNames(cells);
  if (names == folded_) {
    const bool same = std::ranges::equal(
        cells.first(names.size()), std::span(names_).first(names.size()), {}, Unpadded, Unpadded);
    return same ? Match::kSame : Match::kOtherCase;
  }
  return std::ranges::is_permutation(names, folded_) ? Match::kReordered : Match::kNone;
}

}  // namespace ballast
