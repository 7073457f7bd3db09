#pragma once

#include <span>
#include <vector>

#include "schemas/plan.pb.h"
#include "worker/executor/executor.h"

namespace ballast {

// Runs the attempts of one slot: cuts a packet into calls, halves those that fail under --isolate,
// and works out the state of each item. It keeps its buffers from one attempt to the next.
class Attempt {
 public:
  explicit Attempt(Supervisor& slot) : slot_(slot) {}

  // Sets the result's outcome, trouble, stages, parts and stderr_tail. --timeout began at `start`.
  void Run(Executor& executor, const pb::Execution& execution, const pb::Grant& grant,
           Instant start, pb::Result& result);

  // Of the calls that succeeded.
  Spool& output() { return output_; }

 private:
  using Items = std::span<uint32_t>;

  bool Load();
  void JoinInterleavedUnits();
  uint32_t UnitOf(uint32_t item) const { return units_.empty() ? item : units_[item]; }
  std::span<const uint32_t> RowsOf(Items items);

  void RunEachKey();
  void RunRanges();
  // With `keep_units`, a call does reach over an item that is not granted where it would otherwise
  // split a unit.
  void RunStretches(bool keep_units);
  void RunBulks();
  void RunHalving(Items items);
  void RenewDeadline();
  Verdict MakeCall(Items items);
  void Record(Items items, Verdict verdict);
  void NoteOutput(Items items, uint64_t bytes, bool whole);
  void Conclude();

  Supervisor& slot_;
  Executor* executor_ = nullptr;
  const pb::Execution* execution_ = nullptr;
  const pb::Grant* grant_ = nullptr;
  pb::Result* result_ = nullptr;

  pb::Payload payload_;
  std::vector<uint32_t> items_;       // Those that were granted.
  std::vector<uint32_t> units_;       // Per item. Empty: each is its own.
  std::vector<uint32_t> first_rows_;  // Per item, and `next_rows_` per row: a list of its rows.
  std::vector<uint32_t> next_rows_;
  std::vector<uint32_t> rows_;
  std::string states_;  // An ItemState per item.
  Instant deadline_;
  Spool output_;
  pb::OutputParts parts_;
  uint32_t part_end_ = 0;  // A call from this item on continues the last part.
  Tail errors_;
  Verdict worst_;
  std::string worst_errors_;
  bool started_ = false;
  bool over_ = false;  // No more calls.
};

}  // namespace ballast
