#include "planner/source/cell_text.h"

#include <algorithm>
#include <climits>
#include <clocale>
#include <cwchar>
#include <cwctype>

namespace ballast {

std::string_view Unpadded(std::string_view text) {
  constexpr std::string_view kNoBreakSpace = "\u00a0";
  const auto blank = [](char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; };
  while (!text.empty()) {
    if (blank(text.front())) {
      text.remove_prefix(1);
    } else if (blank(text.back())) {
      text.remove_suffix(1);
    } else if (text.starts_with(kNoBreakSpace)) {
      text.remove_prefix(kNoBreakSpace.size());
    } else if (text.ends_with(kNoBreakSpace)) {
      text.remove_suffix(kNoBreakSpace.size());
    } else {
      break;
    }
  }
  return text;
}

std::string FoldedName(std::string_view name) {
  // Without this locale, uselocale changes nothing, and only ASCII letters are folded.
  static const locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const locale_t before = uselocale(utf8);
  std::string folded;
  for (name = Unpadded(name); !name.empty();) {
    std::mbstate_t state{};
    wchar_t letter = 0;
    const size_t size = std::mbrtowc(&letter, name.data(), name.size(), &state);
    const bool valid = size != 0 && size <= name.size();
    char bytes[MB_LEN_MAX] = {name.front()};
    folded.append(bytes, valid ? std::wcrtomb(bytes, wchar_t(std::towlower(letter)), &state) : 1);
    name.remove_prefix(valid ? size : 1);
  }
  uselocale(before);
  return folded;
}

void AppendCsvCell(std::string& out, std::string_view text) {
  const auto special = [](char c) { return c == ',' || c == '"' || c == '\n' || c == '\r'; };
  if (std::ranges::none_of(text, special)) {
    out += text;
    return;
  }
  out += '"';
  for (const char c : text) out.append(c == '"' ? 2 : 1, c);
  out += '"';
}

bool IsJsonNumber(std::string_view text) {
  const auto skip = [&](char one, char other) {
    const bool found = text.starts_with(one) || text.starts_with(other);
    text.remove_prefix(found ? 1 : 0);
    return found;
  };
  const auto skip_digits = [&] {
    const size_t before = text.size();
    while (!text.empty() && text.front() >= '0' && text.front() <= '9') text.remove_prefix(1);
    return text.size() < before;
  };
  skip('-', '-');
  if (!skip('0', '0') && !skip_digits()) return false;
  if (skip('.', '.') && !skip_digits()) return false;
  if (!skip('e', 'E')) return text.empty();
  skip('+', '-');
  return skip_digits() && text.empty();
}

}  // namespace ballast
