#pragma once

// The rules of a chain, apart from any process: which step may start, and how the whole stands.

#include <string>
#include <vector>

#include "common/error.h"
#include "schemas/recurring.pb.h"

namespace ballast {

// Steps that wait for each other, with the first again at the end. Empty if there are none. Every
// `after` must name a step.
std::vector<std::string> FindCycle(const pb::Chain& chain);

// The steps that it waits for and that are not done.
std::vector<std::string> Obstacles(const pb::Chain& chain, const pb::Step& step);

pb::Step::State StepStateAfter(ExitCode code);

// Each step counts as a packet of weight 1. The items are those of the steps that have a plan.
// The state is the one that the chain has if no more steps start.
pb::RunStatus SumUpSteps(const pb::Chain& chain);

// Of a chain in which nothing runs.
ExitCode ExitCodeOfChain(const pb::Chain& chain);

}  // namespace ballast
