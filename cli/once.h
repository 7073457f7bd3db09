#pragma once

// Starting a run once, through any crash. Such a run's token is a key that ends in # and then the
// usual random digits, and a broker seals only the first run of a key.

#include <optional>
#include <string>

#include "cli/verb.h"
#include "schemas/log.pb.h"
#include "schemas/plan.pb.h"

namespace ballast {

inline constexpr Option kOnceOption{
    "once", "KEY", "if the job has a run with this key, see that to its end and start none"};
inline constexpr Option kChainOption{"chain", "RUN",
                                     "with --step: run it as part of this run of its chain"};

// From --once or --chain. Empty if neither is given.
std::string OnceKey(const Arguments& arguments, const std::string& job);
std::string OnceKey(const std::string& job, const std::string& given);
std::string StepKey(uint32_t chain, const std::string& step);

// Sets the start of the token, and the chain.
void MarkOnce(const Arguments& arguments, pb::RunDefinition& definition);

// If the key has a run: the arguments with which `resume` sees it to its end.
std::optional<Arguments> StartedBefore(const Arguments& arguments, const pb::Job& job);

// Whether these arguments came from StartedBefore, and so must not undo a pause or a cancel.
bool LeavesAlone(const Arguments& arguments, pb::Mode mode);

}  // namespace ballast
