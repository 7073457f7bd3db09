#include "cli/item_states.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include <algorithm>

#include "common/ledger.h"
#include "common/text.h"

namespace ballast {

std::set<pb::ItemState> ListedStates(const Arguments& arguments, std::string_view option,
                                     std::initializer_list<pb::ItemState> allowed) {
  const auto dashed = [](std::string_view word) {
    return absl::StrReplaceAll(std::string(word), {{"_", "-"}});
  };
  std::vector<std::string> names;
  for (const pb::ItemState state : allowed) names.push_back(dashed(StateName(state)));
  std::set<pb::ItemState> states;
  for (const std::string& list : arguments.List(option)) {
    for (const std::string& word : std::vector<std::string>(absl::StrSplit(list, ','))) {
      const auto name = std::ranges::find(names, dashed(word));
      if (name == names.end()) {
        Fail("--{} {} is not one of: {}", option, Quoted(word), absl::StrJoin(names, ", "));
      }
      states.insert(allowed.begin()[name - names.begin()]);
    }
  }
  return states;
}

}  // namespace ballast
