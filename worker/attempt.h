#pragma once

#include <span>
#include <vector>

#include "worker/call_plan.h"
#include "worker/executor/executor.h"
#include "worker/receipts.h"
#include "worker/tally.h"

namespace ballast {

// Runs the attempts of one slot: makes a packet's calls, goes on after a failure under --sequential
// or --isolate, and decides what each call's end proves about its items. It keeps its buffers from
// one attempt to the next.
class Attempt {
 public:
  explicit Attempt(Supervisor& slot) : slot_(slot) {}

  // Fills in the result, but for its lease, times and output. --timeout began at `start`.
  void Run(Executor& executor, const pb::Execution& execution, const pb::Grant& grant,
           Instant start, pb::Result& result);

  Tally& tally() { return tally_; }
  // Another thread may read its items from the first Supervisor::MayCall until the tally has ended.
  const CallPlan& plan() const { return plan_; }

 private:
  using Items = std::span<uint32_t>;

  // What the end of a call means for the items that have no receipt.
  struct Ruling {
    pb::ItemState rest = pb::ITEM_DONE;
    bool goes_on = false;       // They go on in one new call,
    bool halved = false;        // or in two.
    bool keeps_output = false;  // Also what follows its last done line.
  };

  void RunPlannedCall(size_t call);
  bool MayCall(size_t call);
  Items WithoutBlocked(Items items);
  Verdict MakeCall(Items items);
  Ruling Rule(Items items, Verdict& verdict);
  std::string WhyUnproven(Items items) const;
  bool StoppedAtItsFailure(Items items);
  bool CanIsolate(Items items, const Verdict& verdict) const;
  bool HasSeveralUnits(Items items) const;
  void Record(Items items, Verdict verdict, const Ruling& ruling);
  void Queue(Items items, bool in_halves);
  void RenewDeadline(Instant from);
  void Conclude();

  Supervisor& slot_;
  Executor* executor_ = nullptr;
  const pb::Execution* execution_ = nullptr;
  const pb::Grant* grant_ = nullptr;
  pb::Result* result_ = nullptr;

  CallPlan plan_;
  Tally tally_;
  Receipts receipts_{tally_};
  std::vector<uint32_t> scratch_;  // The items of the planned call, which `pending_` points into.
  std::vector<Items> pending_;     // The next is last.
  std::vector<uint32_t> first_unfinished_;  // Per ordered unit.
  std::vector<uint32_t> blocked_;
  Instant deadline_;
  Verdict worst_;
  bool worst_is_halved_ = false;
  uint32_t calls_ = 0;
  uint32_t next_call_items_ = 0;  // Of the half that it has yielded before.
  bool started_ = false;
  bool has_verdict_ = false;  // So that the next attempt would have less to do.
  bool over_ = false;         // No more calls.
  bool yielded_ = false;      // For no fault of this attempt's.
};

}  // namespace ballast
