#pragma once

// The items of a grant, cut into the calls that an attempt sets out to make.

#include <span>
#include <vector>

#include "schemas/plan.pb.h"
#include "worker/executor/executor.h"

namespace ballast {

// It keeps its buffers from one packet to the next.
class CallPlan {
 public:
  // False if the packet is damaged.
  bool Load(const pb::Grant& grant, const pb::Execution& execution, Batching batching);

  const pb::Payload& payload() const { return payload_; }
  // At least one. That of a plain command has no items.
  size_t calls() const { return ends_.size(); }
  // Of the calls from `first` up to `end`. Those of one call ascend.
  std::span<const uint32_t> ItemsOf(size_t first, size_t end) const {
    const size_t start = first == 0 ? 0 : ends_[first - 1];
    return std::span(items_).subspan(start, ends_[end - 1] - start);
  }
  std::span<const uint32_t> items() const { return items_; }

  uint32_t UnitOf(uint32_t item) const { return units_.empty() ? item : units_[item]; }
  // In source order. They hold until the next call.
  std::span<const uint32_t> RowsOf(std::span<const uint32_t> items);

 private:
  bool Parse(const pb::Grant& grant);
  void JoinInterleavedUnits();
  void CutIntoBulks(uint32_t most);
  void CutAtGaps(bool keep_units);

  pb::Payload payload_;
  std::vector<uint32_t> items_;       // Call by call.
  std::vector<uint32_t> ends_;        // Of each call in `items_`.
  std::vector<uint32_t> units_;       // Per item. Empty: each is its own.
  std::vector<uint32_t> first_rows_;  // Per item, and `next_rows_` per row: a list of its rows.
  std::vector<uint32_t> next_rows_;
  std::vector<uint32_t> rows_;
};

}  // namespace ballast
