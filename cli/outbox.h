#pragma once

// `run` and `resume` for a job with --mark. docs/outbox.md tells what they promise.

#include <functional>
#include <memory>

#include "cli/attendant.h"
#include "planner/plan.h"

namespace ballast {

// Publishes a plan and has the attendant see it through, as `run` does with any plan.
using PlanRunner = std::function<ExitCode(Attendant&, std::unique_ptr<Plan>)>;

// Settles the earlier passes and makes a new one; under --follow, again and again.
ExitCode DrainOutbox(const Arguments& arguments, const pb::Job& job, const PlanRunner& run_plan);

// If the run is a pass, has the attendant mark it. Where that is not possible from here, says who
// will.
void MarkResumedPass(const Arguments& arguments, const pb::Run& run, Attendant& attendant);

}  // namespace ballast
