#pragma once

#include <absl/container/flat_hash_set.h>

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "planner/outbox/database.h"
#include "planner/outbox/hold.h"
#include "planner/plan.h"
#include "schemas/job.pb.h"
#include "schemas/log.pb.h"

namespace ballast {

// The table that a job with --mark drains, and the right to drain it.
class Outbox {
 public:
  // Throws an Error with exit code 75 while another process drains it.
  explicit Outbox(pb::Job job);
  Outbox(const Outbox&) = delete;
  Outbox& operator=(const Outbox&) = delete;

  // Of the database with the mark, and with the query; each with the parameters that it uses. Jobs
  // that share either drain the same outbox, so correcting one statement forgets nothing.
  const std::array<uint64_t, 2>& digests() const { return digests_; }
  bool IsKnownBy(const pb::Marking& marking) const;
  bool HasQueryOf(const pb::Marking& marking) const;

  // Throws an Error if the right to drain is gone.
  void CheckLock() { database_->CheckLocks(); }

  // Gives up the connection and the right to drain. Nothing else works until Connect has taken them
  // again, which throws as the constructor does, and if the database is not the same.
  void Disconnect() { database_.reset(); }
  void Connect();

  struct Pass {
    std::unique_ptr<Plan> plan;
    uint64_t held_rows = 0;

    bool FoundNoRow() const {
      return held_rows + plan->summary().packets() + plan->summary().skipped_rows() == 0;
    }
  };
  // Plans the rows that are not held back. Under --follow, throws an Error if all that was marked
  // since the last call is selected again, or any id whose mark changed no row.
  Pass Select(PlanSetting setting, Hold hold);

  // In the order of the ids, in transactions of at most kMarksPerTransaction. Returns how many ids
  // changed no row.
  size_t Mark(std::vector<std::string> ids);

 private:
  pb::Job job_;
  std::unique_ptr<OutboxDatabase> database_;
  std::string identity_;
  std::array<uint64_t, 2> digests_{};
  absl::flat_hash_set<std::string> just_marked_;
  absl::flat_hash_set<std::string> just_missed_;
};

// What it takes to open the job's outbox again, from any folder. Variables stay unexpanded, and a
// password that is written out is dropped.
pb::Job OutboxToKeep(const pb::Job& job);

}  // namespace ballast
