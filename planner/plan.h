#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "schemas/plan.pb.h"

namespace ballast {

// What the planner needs to know besides the job.
struct PlanSetting {
  uint32_t slots = 1;  // Attempts that can run at once.
};

// A job cut into packets.
class Plan {
 public:
  // Selects, weighs and packs. Bad input is an Error, so nothing of half a source ever runs.
  Plan(const pb::Job& job, const PlanSetting& setting);
  ~Plan();

  const pb::PlanSummary& summary() const;

  // Hands out the packets in publishing order, about kChunkTargetBytes at a time.
  void ForEachChunk(const std::function<void(const pb::Chunk&)>& take) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ballast
