#pragma once

// Keeps the broker up with one slot's running attempt: its progress, its output and its claims.
// Like the session, it has no threads or clock, so the simulator runs it too.

#include <optional>

#include "worker/call_plan.h"
#include "worker/session.h"
#include "worker/tally.h"

namespace ballast {

class Reporter {
 public:
  static constexpr Duration kTick = kProgressInterval / 2;

  enum class Leave { kGranted, kPending, kRefused };

  Reporter(Session& session, Task& task, Tally& tally, const CallPlan& plan, uint32_t slot)
      : session_(session), task_(task), tally_(tally), plan_(plan), slot_(slot) {}

  // When the task has been taken.
  void Begin();
  // Every kTick while it runs.
  void Tick(Instant now);
  // If somebody watches the run, shows what it has written since. Tick does that too.
  void Show(Instant now);
  // Whether this one of the planned calls may start. While that is pending, ask again whenever the
  // task has news. See Session::MustYield.
  Leave AskToCall(size_t call, bool may_yield, Instant now);

  // Whether a Progress waits for room in the piece window. Then call SendDraft when there is some.
  bool has_draft() const { return draft_.has_value(); }
  void SendDraft();
  // After the tally's end: sends one more piece, for which there must be room. True once all of the
  // output has gone.
  bool SendPiece();

 private:
  void Draft(Instant now);
  void SendUpTo(uint64_t end);

  Session& session_;
  Task& task_;
  Tally& tally_;
  const CallPlan& plan_;
  const uint32_t slot_;

  bool has_claims_ = false;
  uint32_t ticks_ = 0;     // Since the task's start, or its last Progress.
  uint64_t uploaded_ = 0;  // Of its output.
  std::optional<pb::Progress> draft_;
};

}  // namespace ballast
