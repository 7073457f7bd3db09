#pragma once

// What a job's earlier runs say about its next one. History orders and sizes packets, and never
// changes which keys run.

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <functional>
#include <string_view>
#include <vector>

#include "schemas/plan.pb.h"
#include "schemas/recurring.pb.h"

namespace ballast {

// Whether the history is of the same program. Its arguments may change from night to night.
bool IsHistoryOf(const pb::History& history, const pb::Execution& execution);

class KeyCosts {
 public:
  explicit KeyCosts(const pb::History& history);

  // The seconds that a key of this weight should take, without the program's start.
  double Of(std::string_view key, double weight) const;

 private:
  absl::flat_hash_map<uint64_t, float> paces_;
  double usual_pace_;
  double least_weight_;
};

// What a run's log says about time.
class Timings {
 public:
  explicit Timings(uint32_t packets) : seconds_(packets) {}

  void Take(const pb::Page& page);

  // Of the attempt that did the whole packet. 0 if there was none.
  double seconds(uint32_t index) const { return std::max(seconds_[index], 0.0F); }
  // The median pause between two packets of one slot.
  double Gap() const;

 private:
  void Take(const pb::Result& result);

  std::vector<float> seconds_;                   // Negative: done in parts.
  std::vector<uint64_t> worker_of_lease_ = {0};  // Leases count from 1.
  absl::flat_hash_map<std::pair<uint64_t, uint32_t>, uint64_t> free_since_;  // By worker and slot.
  absl::flat_hash_map<uint32_t, uint64_t> part_done_;  // Per packet, the first lease to do items.
  std::vector<float> gaps_;
};

// Hands out a run's packets in publishing order. It is called twice.
using ChunkReader = std::function<void(const std::function<void(const pb::Chunk&)>&)>;

// The history with this run in it. A packet's time is shared among its keys in proportion to what
// they were thought to cost, so a key that ran alone is known exactly, and the others better with
// each run. Of more than kMaxLearnedKeys keys, those that differ most from the usual are kept.
pb::History Learn(pb::History history, const pb::RunDefinition& run, const Timings& timings,
                  const ChunkReader& read_chunks);

// When the last of these packets ends, if each goes to the slot that is free first.
double BusiestSlot(uint32_t packets, uint32_t slots, const std::function<double(uint32_t)>& cost);

}  // namespace ballast
