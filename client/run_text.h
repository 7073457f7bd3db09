#pragma once

// What a client says about a run and its attempts.

#include <string>

#include "common/error.h"
#include "schemas/log.pb.h"
#include "schemas/plan.pb.h"

namespace ballast {

// Of a run at rest.
ExitCode ExitCodeOf(const pb::RunStatus& status);

std::string RunLabel(const pb::RunStatus& status);  // run 7 (billing)
std::string StateWords(pb::RunState state);         // in doubt
std::string CountsText(const pb::Counts& counts);   // 90 done, 10 failed
double SecondsRun(const pb::RunStatus& status);

// From 0 to 1, by weight.
double ShareSettled(const pb::RunStatus& status);

// Share, rate, running, failed and ETA. The pace is that since `first`, `seconds` ago. Until
// the run has outlasted its `forecast`, the ETA follows that: it knows what weights do not.
std::string ProgressLine(const pb::RunStatus& first, const pb::RunStatus& now, double seconds,
                         double forecast = 0);

std::string SummaryLine(const pb::RunStatus& status);

std::string JsonString(std::string_view bytes);

// One object on one line, without a line end.
std::string StatusJson(const pb::RunStatus& status);

// A line with the packet, worker, cause and keys of an attempt that had trouble, and then the end
// of its standard error, indented.
std::string TroubleText(const pb::Result& result, const pb::Packet& packet);

}  // namespace ballast
