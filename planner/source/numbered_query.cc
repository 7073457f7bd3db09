#include "planner/source/numbered_query.h"

#include <absl/strings/ascii.h>

#include <algorithm>

namespace ballast {
namespace {

bool IsWordByte(char c) { return absl::ascii_isalnum(c) || c == '_' || (c & 0x80) != 0; }

size_t WordSize(std::string_view sql) {
  return std::ranges::find_if_not(sql, IsWordByte) - sql.begin();
}

size_t SizeThrough(std::string_view sql, std::string_view end, size_t from) {
  const size_t found = sql.find(end, from);
  return found == std::string::npos ? sql.size() : found + end.size();
}

size_t EscapeStringSize(std::string_view sql) {
  for (size_t at = 2; at < sql.size(); ++at) {
    if (sql[at] == '\\' || sql.substr(at).starts_with("''")) {
      ++at;
    } else if (sql[at] == '\'') {
      return at + 1;
    }
  }
  return sql.size();
}

size_t BlockCommentSize(std::string_view sql) {
  size_t at = 2;
  for (int depth = 1; depth > 0 && at < sql.size();) {
    const int change = sql.substr(at).starts_with("/*")   ? 1
                       : sql.substr(at).starts_with("*/") ? -1
                                                          : 0;
    depth += change;
    at += change == 0 ? 1 : 2;
  }
  return at;
}

// The size of the token that `sql` starts with, as far as it can hide a colon.
size_t SqlTokenSize(std::string_view sql) {
  if (sql.starts_with("::")) return 2;
  if (sql.starts_with("--")) return SizeThrough(sql, "\n", 2);
  if (sql.starts_with("/*")) return BlockCommentSize(sql);
  if (sql.starts_with("E'") || sql.starts_with("e'")) return EscapeStringSize(sql);
  if (sql[0] == '\'' || sql[0] == '"') return SizeThrough(sql, sql.substr(0, 1), 1);
  if (sql[0] == '$') {
    const std::string_view tag = sql.substr(0, WordSize(sql.substr(1)) + 2);
    if (tag.size() > 1 && tag.ends_with('$')) return SizeThrough(sql, tag, tag.size());
  }
  return std::max<size_t>(WordSize(sql), 1);
}

}  // namespace

NumberedQuery NumberParameters(std::string_view sql) {
  NumberedQuery query;
  for (int brackets = 0; !sql.empty();) {
    const bool slice = brackets > 0 && (IsWordByte(query.sql.back()) || query.sql.back() == ')');
    const std::string_view name = sql[0] == ':' ? sql.substr(1, WordSize(sql.substr(1))) : "";
    if (name.empty() || absl::ascii_isdigit(name[0]) || slice) {
      brackets += sql[0] == '[' ? 1 : sql[0] == ']' ? -1 : 0;
      const size_t size = SqlTokenSize(sql);
      query.sql += sql.substr(0, size);
      sql.remove_prefix(size);
      continue;
    }
    // Each use gets its own number, so that each can take the type that its place asks for.
    query.names.emplace_back(name);
    query.sql += " $" + std::to_string(query.names.size());
    sql.remove_prefix(1 + name.size());
  }
  return query;
}

}  // namespace ballast
