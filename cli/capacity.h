#pragma once

#include <cstdint>
#include <string>

#include "cli/verb.h"
#include "schemas/job.pb.h"

namespace ballast {

// The attempts that the job could run at once: on the fleet as it is now, or embedded. At least 1.
// A fleet that has no worker for the job yet is taken to be like this machine.
uint32_t SlotsFor(const pb::Job& job, const Arguments& arguments);

// A sentence that points to --load-parameter auto where that would give more slots, or empty.
std::string LoadAdvice(const pb::Job& job, const Arguments& arguments);

}  // namespace ballast
