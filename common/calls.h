#pragma once

// How a job's packets are cut into calls, as far as the broker and the worker must agree on it.

#include <cstdint>

#include "common/limits.h"
#include "schemas/job.pb.h"

namespace ballast {

// The most items in a call, unless one unit has more. 0: no limit.
inline uint32_t BulkOf(const pb::Execution& execution) {
  if (execution.bulk() != 0 || execution.http().url().empty()) return execution.bulk();
  return execution.http().bulk() != 0 ? execution.http().bulk() : kDefaultBulk;
}

}  // namespace ballast
