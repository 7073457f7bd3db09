#include "common/remote_shell.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include <algorithm>

#include "common/command_template.h"

namespace ballast {
namespace {

constexpr std::string_view kSshValueLetters = "BbcDEeFIiJLlmOoPpQRSWw";

bool NamesProgram(std::string_view word, std::string_view name) {
  return word.substr(word.rfind('/') + 1) == name;
}

bool HasAnyOf(std::string_view text, std::string_view letters) {
  return text.find_first_of(letters) != std::string::npos;
}

// ssh need not come first: `timeout 60 ssh ...`. It takes options after its destination too.
std::span<const std::string> RemoteWords(std::span<const std::string> words) {
  size_t place = 0;
  for (; place < words.size() && !NamesProgram(words[place], "ssh"); ++place) {
    if (NamesProgram(words[place], "rsync")) return {};  // In `rsync -e ssh` the rest is rsync's.
  }
  bool has_destination = false;
  bool takes_options = true;
  for (++place; place < words.size(); ++place) {
    const std::string& word = words[place];
    if (takes_options && word.starts_with('-')) {
      takes_options = word != "--";
      if (word.find_first_of(kSshValueLetters) == word.size() - 1) ++place;
    } else if (std::exchange(has_destination, true)) {
      return words.subspan(place);
    }
  }
  return {};
}

// Whether the script may hand its words to a further shell, for which its quotes are gone.
bool StartsAnotherShell(const std::string& script) {
  const std::vector<std::string> words = absl::StrSplit(script, absl::ByAnyChar(" \t\n;&|()'\""));
  return std::ranges::any_of(words, [](const std::string& word) {
    return NamesProgram(word, "ssh") || word == "eval" || RunsScripts(word);
  });
}

// For the shells that people log in with: # ~ and zsh's = mean something only where a word or a
// path starts, and braces only around a list.
bool IsChangedWithoutQuotes(std::string_view value) {
  if (HasAnyOf(value, " \t\n|&;<>()$`\\\"'*?[") || HasAnyOf(value.substr(0, 1), "#~=")) return true;
  const auto holds = [&](std::string_view part) { return value.find(part) != std::string::npos; };
  return holds("=~") || holds(":~") || (HasAnyOf(value, "{}") && (holds(",") || holds("..")));
}

}  // namespace

RemoteShell::RemoteShell(std::span<const std::string> words) {
  const std::span<const std::string> remote = RemoteWords(words);
  const std::string script = absl::StrJoin(remote, " ");
  ReadScript(script, StartsAnotherShell(script));
  alone_ = bare_ && std::ranges::count(remote, kValue) > 0;
}

// After a substitution, a here-document or a comment has begun, quotes are not trusted.
void RemoteShell::ReadScript(std::string_view script, bool is_read_twice) {
  bool trusted = !is_read_twice;
  char quote = 0;
  for (; !script.empty(); script.remove_prefix(1)) {
    const char letter = script.front();
    if (script.starts_with(kValue)) {
      bare_ |= quote == 0 || !trusted;
      in_single_quotes_ |= quote == '\'';
      in_double_quotes_ |= quote == '"';
    } else if (letter == quote) {
      quote = 0;
    } else if (quote == '\'') {
      continue;
    } else if (letter == '\\' && script.size() > 1 && !script.substr(1).starts_with(kValue)) {
      script.remove_prefix(1);
    } else if (quote == 0 && (letter == '\'' || letter == '"')) {
      quote = letter;
    } else if (letter == '`' || script.starts_with("$(") ||
               (quote == 0 &&
                (letter == '#' || script.starts_with("<<") || script.starts_with("$'")))) {
      trusted = false;
    }
  }
}

bool RemoteShell::Changes(std::string_view value) const {
  return (bare_ && IsChangedWithoutQuotes(value)) || (alone_ && value.empty()) ||
         (in_single_quotes_ && HasAnyOf(value, "'")) ||
         (in_double_quotes_ && HasAnyOf(value, "\"$`\\"));
}

}  // namespace ballast
