#pragma once

// Running a chain. Each step is a `ballast run --step` process, and a run of its own.

#include "cli/verb.h"
#include "schemas/recurring.pb.h"

namespace ballast {

ExitCode RunChain(const Arguments& arguments, pb::Chain chain);

// Goes on with the steps that are not done. The caller's Attendant must be gone: this handles
// signals itself.
ExitCode ResumeChain(const Arguments& arguments);

}  // namespace ballast
