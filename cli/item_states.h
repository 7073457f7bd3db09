#pragma once

#include <initializer_list>
#include <set>

#include "cli/verb.h"
#include "schemas/log.pb.h"

namespace ballast {

// The states that an option lists, as in "failed,in-doubt". Throws an Error for any other word.
std::set<pb::ItemState> ListedStates(const Arguments& arguments, std::string_view option,
                                     std::initializer_list<pb::ItemState> allowed);

}  // namespace ballast
