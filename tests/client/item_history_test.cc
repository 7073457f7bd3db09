#include "client/item_history.h"

#include <gtest/gtest.h>

#include "client/failure_groups.h"

namespace ballast {
namespace {

// A run of one packet, whose keys are 0, 1, 2 and so on.
class Chronicle {
 public:
  explicit Chronicle(uint32_t items) {
    pb::Payload payload;
    for (uint32_t item = 0; item < items; ++item) payload.add_keys(std::to_string(item));
    chunk_.add_packets()->set_items(items);
    chunk_.mutable_packets(0)->set_payload(payload.SerializeAsString());
    history_.Add(chunk_);
  }

  void Grant(const std::string& worker) {
    pb::Record record;
    record.mutable_granted()->set_worker_name(worker);
    record.mutable_granted()->add_indexes(0);
    history_.Add(record, 1);
  }

  void Lose(uint64_t lease) {
    pb::Record record;
    record.mutable_lost()->add_leases(lease);
    record.mutable_lost()->set_again(true);
    history_.Add(record, 1);
  }

  void Finish(uint64_t lease, pb::Outcome outcome, pb::Result result = {}) {
    result.set_lease(lease);
    result.set_outcome(outcome);
    pb::Record record;
    *record.mutable_finished()->add_results() = std::move(result);
    history_.Add(record, 1);
  }

  // Each item fails in a call of its own, which writes that to its standard error.
  void FailEach(const std::vector<std::string>& errors) {
    pb::Result result;
    for (uint32_t item = 0; item < errors.size(); ++item) {
      pb::FailedCall& call = *result.mutable_findings()->add_calls();
      call.add_items(item);
      call.set_error("exit status 1");
      call.mutable_errors()->set_kept(errors[item]);
    }
    Grant("a");
    Finish(1, pb::OUTCOME_FAILED, result);
  }

  ItemFacts Of(uint32_t item) const { return history_.Of(PacketIndex{0}, item); }

  FailureGroups Groups(size_t most) const {
    FailureGrouper grouper;
    grouper.Add(chunk_, history_);
    return std::move(grouper).Finish(most);
  }

 private:
  pb::Chunk chunk_;
  ItemHistory history_{pb::Execution()};
};

TEST(ItemHistory, LostLeaseThatNeverStartedLeavesTheEarlierFacts) {
  Chronicle run(1);
  pb::Result failure;
  failure.mutable_trouble()->set_error("HTTP 400");
  failure.set_again(true);
  run.Grant("a");
  run.Finish(1, pb::OUTCOME_FAILED, failure);
  const ItemFacts before = run.Of(0);
  run.Grant("b");
  run.Lose(2);
  EXPECT_EQ(run.Of(0).attempts, 2);
  EXPECT_EQ(run.Of(0).error->text, "worker b was lost");
  run.Finish(2, pb::OUTCOME_RETURNED);
  EXPECT_EQ(run.Of(0), before);
  EXPECT_EQ(before.error->text, "HTTP 400");
}

TEST(ItemHistory, SupersededResultIsAnAttemptAndNoMore) {
  Chronicle run(1);
  run.Grant("late");
  run.Lose(1);
  run.Grant("rival");
  run.Finish(1, pb::OUTCOME_DONE);
  pb::Result killed;
  killed.set_superseded(true);
  killed.mutable_trouble()->set_signal(9);
  run.Finish(2, pb::OUTCOME_KILLED, killed);
  EXPECT_EQ(run.Of(0).attempts, 2);
  EXPECT_EQ(*run.Of(0).worker, "late");
  EXPECT_EQ(run.Of(0).exit, std::nullopt);
}

TEST(ItemHistory, YieldedAttemptCountsOnlyForWhatItStarted) {
  Chronicle run(2);
  pb::Result half;
  half.mutable_trouble()->set_items(std::string{pb::ITEM_DONE, pb::ITEM_NOT_STARTED});
  run.Grant("a");
  run.Finish(1, pb::OUTCOME_YIELDED, half);
  run.Grant("b");
  run.Finish(2, pb::OUTCOME_DONE);
  EXPECT_EQ(*run.Of(0).worker, "a");
  EXPECT_EQ(*run.Of(1).worker, "b");
  EXPECT_EQ(run.Of(0).attempts + run.Of(1).attempts, 2);
}

TEST(ItemHistory, BlockedItemSaysWhatItWaitsFor) {
  Chronicle run(2);
  pb::Result result;
  result.mutable_trouble()->set_items(std::string{pb::ITEM_FAILED, pb::ITEM_NOT_STARTED});
  result.mutable_trouble()->add_blocked(1);
  run.Grant("a");
  run.Finish(1, pb::OUTCOME_FAILED, result);
  EXPECT_EQ(run.Of(1).attempts, 0);
  EXPECT_EQ(run.Of(1).error->text, "it waits behind an earlier key of its group");
}

TEST(ItemHistory, LongLineOfStderrIsCutBetweenCharacters) {
  std::string line;
  for (int count = 0; count < 1000; ++count) line += "€";
  Chronicle run(1);
  run.FailEach({line + "\n\n"});
  EXPECT_EQ(run.Of(0).error->text, "exit status 1\n" + line.substr(0, 1023));
}

TEST(FailureGroups, MaskOnlyWholeKeysInTheProgramsWords) {
  Chronicle run(3);
  run.FailEach({"E100: no 0", "E100: no 1", "other 2"});
  EXPECT_EQ(FailureGroupsText(run.Groups(10), ""),
            "2 failed: \"0\", \"1\"\n  | exit status 1\n  | E100: no <key>\n"
            "1 failed: \"2\"\n  | exit status 1\n  | other 2\n");
  EXPECT_EQ(run.Groups(1).other_items, 1);
}

TEST(FailureGroups, KeyThatHappensToBeInACommonMessageStaysWithIt) {
  Chronicle run(9);
  run.FailEach(std::vector<std::string>(9, "error 5"));
  const FailureGroups groups = run.Groups(10);
  ASSERT_EQ(groups.shown.size(), 1);
  EXPECT_EQ(groups.shown[0].count, 9);
  EXPECT_EQ(groups.shown[0].message, "exit status 1\nerror 5");
}

}  // namespace
}  // namespace ballast
