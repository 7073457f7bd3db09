#include "common/command_template.h"

#include <algorithm>
#include <array>

#include "common/error.h"

namespace ballast {
namespace {

constexpr std::array<std::string_view, 7> kSpellings = {"{}",   "{keys}",   "{file}", "{from}",
                                                        "{to}", "{packet}", "{run}"};

// The placeholder that `text` starts with, as an index into kSpellings, or its size.
size_t SpellingAt(std::string_view text) {
  const auto starts = [&](std::string_view spelling) { return text.starts_with(spelling); };
  return std::ranges::find_if(kSpellings, starts) - kSpellings.begin();
}

bool IsShell(std::string_view program) {
  constexpr std::array<std::string_view, 9> kShells = {"sh",  "bash", "dash", "zsh", "ksh",
                                                       "ash", "fish", "csh",  "tcsh"};
  return std::ranges::count(kShells, program.substr(program.rfind('/') + 1)) != 0;
}

bool CarriesKey(Placeholder placeholder) {
  return placeholder != Placeholder::kPacket && placeholder != Placeholder::kRun &&
         placeholder != Placeholder::kFile;
}

}  // namespace

CommandTemplate::CommandTemplate(const google::protobuf::RepeatedPtrField<std::string>& words) {
  for (std::string_view rest : words) {
    Word& word = words_.emplace_back();
    while (!rest.empty()) {
      const size_t inner = rest.front() == '{' ? SpellingAt(rest.substr(1)) : kSpellings.size();
      const size_t here = SpellingAt(rest);
      if (inner < kSpellings.size() && rest.substr(1 + kSpellings[inner].size()).starts_with('}')) {
        word.tail += kSpellings[inner];
        rest.remove_prefix(kSpellings[inner].size() + 2);
      } else if (here < kSpellings.size()) {
        word.parts.push_back({std::exchange(word.tail, {}), Placeholder(here)});
        word.per_key |= Placeholder(here) == Placeholder::kKeys;
        used_ |= 1U << here;
        rest.remove_prefix(kSpellings[here].size());
      } else {
        word.tail += rest.front();
        rest.remove_prefix(1);
      }
    }
  }
}

std::string CommandTemplate::Escape(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    const size_t here = SpellingAt(text);
    const size_t size = here < kSpellings.size() ? kSpellings[here].size() : 1;
    out += size > 1 ? fmt::format("{{{}}}", kSpellings[here]) : std::string(1, text.front());
    text.remove_prefix(size);
  }
  return out;
}

bool CommandTemplate::UsesKeys() const {
  return Uses(Placeholder::kKey) || Uses(Placeholder::kKeys) || Uses(Placeholder::kFile) ||
         UsesRange();
}

bool CommandTemplate::ProgramVaries() const { return !empty() && !words_.front().parts.empty(); }

void CommandTemplate::Validate() const {
  if (Uses(Placeholder::kKey) && (Uses(Placeholder::kKeys) || UsesRange())) {
    Fail("{{}} runs the command once per key, so it cannot go with {{keys}}, {{from}} or {{to}}");
  }
  RefuseKeysInShellScript();
}

// The script is the first word after the shell's options, when one of them holds a c. The shell
// need not come first: `env X=1 sh -c ...` and `nice bash -ec ...` are as unsafe.
void CommandTemplate::RefuseKeysInShellScript() const {
  for (auto shell = words_.begin(); shell != words_.end(); ++shell) {
    if (!shell->parts.empty() || !IsShell(shell->tail)) continue;
    bool takes_script = false;
    auto word = shell + 1;
    for (; word != words_.end() && word->parts.empty(); ++word) {
      const std::string_view option = word->tail;
      if (!option.starts_with('-') && !option.starts_with('+')) break;
      if (option.starts_with("--")) continue;
      takes_script |= option.find('c') != std::string::npos;
      const bool has_value = option.ends_with('o') || option.ends_with('O');
      if (has_value && word + 1 != words_.end()) ++word;
    }
    if (!takes_script || word == words_.end()) continue;
    for (const Part& part : word->parts) {
      if (!CarriesKey(part.placeholder)) continue;
      Fail(
          "{0} inside a shell's -c script would run keys as code; write {1} -c '... \"{2}\"' sh "
          "{0}",
          kSpellings[size_t(part.placeholder)], shell->tail,
          part.placeholder == Placeholder::kKeys ? "$@" : "$1");
    }
  }
}

void CommandTemplate::Expand(const CommandValues& values,
                             std::vector<std::string>& arguments) const {
  const std::string_view first = values.keys.empty() ? "" : values.keys.front();
  const std::string_view last = values.keys.empty() ? "" : values.keys.back();
  const auto add = [&](const Word& word, std::string_view key) {
    std::string& argument = arguments.emplace_back();
    for (const Part& part : word.parts) {
      argument += part.text;
      switch (part.placeholder) {
        case Placeholder::kKey:
        case Placeholder::kFrom:
          argument += first;
          break;
        case Placeholder::kKeys:
          argument += key;
          break;
        case Placeholder::kTo:
          argument += last;
          break;
        case Placeholder::kFile:
          argument += values.file;
          break;
        case Placeholder::kPacket:
          argument += std::to_string(values.packet);
          break;
        case Placeholder::kRun:
          argument += std::to_string(values.run);
          break;
      }
    }
    argument += word.tail;
  };
  arguments.clear();
  for (const Word& word : words_) {
    if (!word.per_key) add(word, {});
    for (const std::string_view key : word.per_key ? values.keys : values.keys.first(0)) {
      add(word, key);
    }
  }
}

}  // namespace ballast
