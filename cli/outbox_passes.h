#pragma once

#include <map>
#include <memory>
#include <optional>

#include "cli/attendant.h"
#include "planner/outbox/outbox.h"

namespace ballast {

// The earlier passes of an outbox that are not settled, on the fleet or in local state. Whoever has
// the outbox's lock is the only one to add to them, so they are searched for once each time it is
// taken.
class OpenPasses {
 public:
  OpenPasses(const Arguments& arguments, const pb::Job& job, Outbox& outbox, Attendant& attendant);

  // The constructor does this too.
  void Search();
  void Add(uint32_t run) { passes_.try_emplace(run); }

  // Sees each to its end, takes over what it has not started, and marks what it has done. Returns
  // what they hold back. Cheap for the passes that have not changed since the last call.
  Hold Settle();

  // After Settle, when the query has returned no row at all: the user has marked what was skipped,
  // so the passes that held nothing else are settled. With a `limit`, nothing less proves that.
  void ReleaseSkipped();

  // Of a settled pass.
  void Prune(uint32_t run);

  // Returns once the fleet's broker answers, if there is one.
  void AwaitBroker();

 private:
  struct Standing {
    uint64_t pages;  // Of the log, when this was found.
    Hold hold;
    bool releasable;  // It holds only skipped rows, which this job's query would select.
  };
  enum class Skipped { kHeld, kGone };

  std::optional<pb::RunStatus> StatusOf(uint32_t run);
  // These two return nothing while the pass has yet to come to rest.
  std::optional<Standing> TrySettle(uint32_t run, Skipped skipped);
  std::optional<Standing> TakeOver(Client& client, pb::Run run, const RunFolder* folder,
                                   Skipped skipped);
  void Advise(const pb::Run& pass);

  const Arguments& arguments_;
  const pb::Job& job_;
  Outbox& outbox_;
  Attendant& attendant_;
  std::optional<Access> access_;  // Of the fleet.
  std::optional<Client> fleet_;
  std::optional<LocalState> local_;
  std::map<uint32_t, std::optional<Standing>> passes_;
};

}  // namespace ballast
