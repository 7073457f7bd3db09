#pragma once

#include <functional>
#include <optional>

#include "client/follower.h"
#include "planner/outbox/outbox.h"
#include "planner/outbox/pass_ledger.h"

namespace ballast {

bool HoldsNoRowsButSkipped(const pb::RunStatus& pass);

// Marks what one pass has done, by the broker's log, and has the broker remember how far that got.
class PassMarker {
 public:
  PassMarker(Outbox& outbox, Console& console, pb::Run run);

  // Marks all that is done by now, and settles the pass if that leaves nothing to remember. After
  // an exception from `client` it can be called again, with another.
  void CatchUp(Client& client);

  // Tells CatchUp that the user has marked the skipped rows, so they need not be remembered.
  void ForgetSkipped() { skipped_are_gone_ = true; }

  // Calls `follow`, and marks meanwhile and afterwards. If marking fails, or the lock is lost, it
  // interrupts the run and throws that Error once `follow` has returned.
  FollowEnd MarkDuring(Client& client, const Access& access,
                       const std::function<FollowEnd()>& follow);

  // These are as of the last CatchUp.
  const pb::RunStatus& status() const { return run_.status(); }
  const PassLedger& ledger() const { return *ledger_; }

 private:
  void MarkFeed(const pb::Feed& feed);

  Outbox& outbox_;
  Console& console_;
  pb::Run run_;
  std::optional<PassLedger> ledger_;
  pb::Marking marking_;  // Ahead of the run's, until it is stored.
  uint64_t pages_read_ = 0;
  bool warned_ = false;
  bool skipped_are_gone_ = false;
};

}  // namespace ballast
