#pragma once

#include <string>
#include <vector>

#include "report/model.h"

namespace ballast {

// What is left to do, and why the run took as long as it did: printable sentences, the most
// pressing first. Empty when there is nothing to gain.
std::vector<std::string> Advise(const ReportModel& model);

}  // namespace ballast
