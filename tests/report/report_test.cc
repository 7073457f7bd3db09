#include <absl/strings/match.h>
#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "report/advice.h"
#include "report/views.h"

namespace ballast {
namespace {

constexpr uint64_t kStoryStart = 1'700'000'000'000'000;

uint64_t Micros(double seconds) { return std::llround(seconds * 1e6); }

// Tells a run's plan and log to a builder. Times are seconds into the run.
class Story {
 public:
  explicit Story(int packets = 0) {
    run.mutable_status()->set_id(7);
    run.mutable_status()->set_started_us(kStoryStart);
    for (int at = 0; at < packets; ++at) Packet({"key" + std::to_string(at)}, 1);
  }

  void Packet(const std::vector<std::string>& keys, double weight, pb::Payload payload = {}) {
    for (const std::string& key : keys) payload.add_keys(key);
    pb::Packet& packet = *chunk.add_packets();
    packet.set_number(chunk.packets_size());
    packet.set_items(static_cast<uint32_t>(keys.size()));
    packet.set_weight(weight);
    packet.set_payload(payload.SerializeAsString());
  }

  pb::Record& At(double time) {
    pb::Page& page = pages_.emplace_back();
    page.set_time_us(kStoryStart + Micros(time));
    return *page.add_records();
  }

  uint64_t Grant(double time, uint32_t index, const std::string& worker = "a") {
    pb::Granted& granted = *At(time).mutable_granted();
    granted.set_worker(std::hash<std::string>()(worker));
    granted.set_worker_name(worker);
    granted.add_indexes(index);
    return ++leases_;
  }

  pb::Result& Finish(uint64_t lease, double start, double end,
                     pb::Outcome outcome = pb::OUTCOME_DONE) {
    pb::Result& result = *At(end).mutable_finished()->add_results();
    result.set_lease(lease);
    result.set_outcome(outcome);
    result.set_start_us(kStoryStart + Micros(start));
    result.set_runtime_us(Micros(end) - Micros(start));
    result.set_slot(1);
    return result;
  }

  pb::Result& Run(uint32_t index, double start, double end, const std::string& worker = "a",
                  pb::Outcome outcome = pb::OUTCOME_DONE) {
    return Finish(Grant(start, index, worker), start, end, outcome);
  }

  ReportModel Model() {
    Ledger ledger;
    ledger.Add(chunk);
    for (const pb::Page& page : pages_) ledger.Apply(page.records(0));
    ledger.Describe(*run.mutable_status());
    ReportBuilder builder(run);
    builder.Add(chunk);
    for (const pb::Page& page : pages_) builder.Add(page);
    builder.Review(chunk);
    ReportModel model = std::move(builder).Finish(kFailureGroupsShown);
    model.command_for = [](std::string_view verb) { return fmt::format("ballast {} 7", verb); };
    return model;
  }

  nlohmann::json Json() {
    std::string text;
    WriteJsonReport(Model(), [&](std::string_view piece) { text += piece; });
    return nlohmann::json::parse(text);
  }

  std::string View(decltype(WriteTextReport) write, size_t most_rows = 10) {
    std::string text;
    write(Model(), most_rows, [&](std::string_view piece) { text += piece; });
    return text;
  }

  testing::AssertionResult Says(const std::string& words) {
    const std::string text = View(WriteTextReport);
    return testing::AssertionResult(absl::StrContains(text, words)) << text;
  }

  pb::Run run;
  pb::Chunk chunk;

 private:
  std::vector<pb::Page> pages_;
  uint64_t leases_ = 0;
};

TEST(Report, JsonHasTheDocumentedFields) {
  Story story;
  story.Packet({"x", "y"}, 2.5);
  pb::PlanSummary& plan = *story.run.mutable_definition()->mutable_plan();
  plan.set_rows(3);
  plan.set_items(2);
  plan.set_weight(2.5);
  plan.mutable_phases()->set_select(0.25);
  pb::Parameter& parameter = *story.run.mutable_definition()->add_parameters();
  parameter.set_name("region");
  parameter.set_value("E\"U");
  story.Run(0, 1, 2.5);
  EXPECT_EQ(story.Json(), nlohmann::json::parse(R"({
    "run": 7, "state": "done", "rows": 3, "items": 2, "weight": 2.5,
    "counts": {"done": 2, "failed": 0, "in_doubt": 0, "not_started": 0, "skipped": 0},
    "failures": [],
    "packets": [{"number": 1, "items": 2, "weight": 2.5, "state": "done", "attempts": [
      {"worker": "a", "start": 1700000001, "end": 1700000002.5, "parallel": 1, "exit": 0,
       "slot": 1}]}],
    "groups": [],
    "phases": {"select": 0.25, "weigh": 0, "pack": 0, "publish": 0, "run": 1.5, "mark": 0},
    "parameters": {"region": "E\"U"}})"));
}

TEST(Report, PacketsGoByNumberAndKeepTheirAttempts) {
  Story story(2);
  story.chunk.mutable_packets(0)->set_number(2);
  story.chunk.mutable_packets(1)->set_number(1);
  story.Run(0, 0, 1, "a", pb::OUTCOME_FAILED).mutable_trouble()->set_exit_code(3);
  const nlohmann::json packets = story.Json()["packets"];
  EXPECT_EQ(packets[0]["state"], "not_started");
  EXPECT_TRUE(packets[0]["attempts"].empty());
  EXPECT_EQ(packets[1]["state"], "failed");
  EXPECT_EQ(packets[1]["attempts"][0]["exit"], 3);
}

TEST(Report, OnlySuccessHasExitZero) {
  Story story(2);
  story.Run(0, 0, 1, "a", pb::OUTCOME_FAILED);
  story.Run(1, 1, 2, "a", pb::OUTCOME_TIMED_OUT).mutable_trouble()->set_signal(9);
  const ReportModel model = story.Model();
  EXPECT_EQ(model.attempts[0].exit, 1);
  EXPECT_EQ(model.attempts[1].exit, 137);
}

TEST(Report, YieldedAttemptIsWorkAndHasTheWeightOfItsItems) {
  pb::Payload payload;
  for (const double weight : {1, 10, 100}) payload.add_weights(weight);
  Story story;
  story.Packet({"x", "y", "z"}, 111, payload);
  story.Run(0, 0, 1, "a", pb::OUTCOME_YIELDED)
      .mutable_trouble()
      ->set_items(std::string{pb::ITEM_DONE, pb::ITEM_NOT_STARTED, pb::ITEM_NOT_STARTED});
  story.Run(0, 1, 2, "b", pb::OUTCOME_FAILED)
      .mutable_trouble()
      ->set_items(std::string{pb::ITEM_NOT_STARTED, pb::ITEM_DONE, pb::ITEM_FAILED});
  const ReportModel model = story.Model();
  EXPECT_EQ(EndingName(model.attempts[0].ending), "yielded");
  EXPECT_EQ(model.attempts[0].exit, 0);
  EXPECT_EQ(model.timing.repeats, 0);
  EXPECT_EQ(model.workers[0].setbacks, 0);
  EXPECT_EQ(model.workers[0].done_weight, 1);
  EXPECT_EQ(model.workers[1].done_weight, 10);
}

TEST(Report, SkippedPacketIsNotInTrouble) {
  Story story;
  story.Packet({"light"}, 1);
  story.Packet({"heavy"}, 2);
  pb::Settlement& settlement = *story.At(0).mutable_settlement();
  settlement.set_state(pb::ITEM_SKIPPED);
  settlement.add_packets()->set_index(0);
  const std::string text = story.View(WriteTextReport, 1);
  EXPECT_TRUE(absl::StrContains(text, "1 skipped")) << text;
  EXPECT_TRUE(absl::StrContains(text, "\"heavy\"")) << text;
}

TEST(Report, WhatNeverStartedIsNoAttempt) {
  Story story(1);
  story.Run(0, 0, 0, "a", pb::OUTCOME_RETURNED);
  story.Run(0, 0, 0, "b", pb::OUTCOME_CANNOT_START);
  story.Run(0, 1, 2, "c");
  const nlohmann::json attempts = story.Json()["packets"][0]["attempts"];
  ASSERT_EQ(attempts.size(), 1);
  EXPECT_EQ(attempts[0]["worker"], "c");
}

TEST(Report, LostAttemptHasNoEndUntilItsResultTurnsUp) {
  Story story(1);
  const uint64_t lease = story.Grant(1, 0);
  story.At(31).mutable_lost()->add_leases(lease);
  const nlohmann::json lost = story.Json()["packets"][0];
  EXPECT_EQ(lost["state"], "in_doubt");
  EXPECT_TRUE(lost["attempts"][0]["end"].is_null());
  EXPECT_TRUE(lost["attempts"][0]["exit"].is_null());
  EXPECT_TRUE(
      story.Says("`ballast settle 7`. `ballast resume 7 --retry in-doubt` runs them AGAIN"));

  story.Finish(lease, 1, 40);
  EXPECT_EQ(story.Json()["packets"][0]["attempts"][0]["end"], 1700000040);
  EXPECT_EQ(story.Model().timing.elapsed, 39);
}

TEST(Report, ParallelCountsThoseRunningAtTheStart) {
  Story story(3);
  const uint64_t first = story.Grant(0, 0);
  story.Run(1, 1, 2, "b");
  story.Run(2, 2, 3, "b");  // The one before has just ended.
  story.Finish(first, 0, 4);
  const ReportModel model = story.Model();
  EXPECT_EQ(model.attempts[0].parallel, 1);
  EXPECT_EQ(model.attempts[1].parallel, 2);
  EXPECT_EQ(model.attempts[2].parallel, 2);
  EXPECT_EQ(model.timing.slots, 2);
}

TEST(Report, WrongClockIsSetToTheBrokers) {
  for (const int64_t error : {3'600'000'000, -3'600'000'000}) {
    Story story(1);
    story.Run(0, 1, 2).set_start_us(kStoryStart + Micros(1) + error);
    EXPECT_EQ(story.Model().attempts[0].start, kStoryStart + Micros(1));
  }
}

TEST(Report, EfficiencyIsTheLowerBoundOverTheRun) {
  Story story(3);
  const uint64_t first = story.Grant(0, 0);
  story.Run(1, 0, 4, "b");
  story.Finish(first, 0, 4);
  story.Run(2, 4, 8);
  EXPECT_TRUE(story.Says("75%: the run took 8.0s, and the lower bound is 6.0s"));
  EXPECT_TRUE(story.Says("idle at the end while the last packets ran, which cost 2.0s"));
}

TEST(Report, TimeAtRestIsNotPartOfTheRun) {
  Story story(2);
  story.Run(0, 0, 1);
  story.At(900).mutable_changed()->set_mode(pb::MODE_INTERRUPTED);
  story.At(1000).mutable_changed()->set_mode(pb::MODE_GO);
  story.Run(1, 1000, 1002);
  EXPECT_EQ(story.Model().timing.elapsed, 3);
  EXPECT_TRUE(Advise(story.Model()).empty());
}

TEST(Report, RepeatsAreNotWork) {
  Story story(1);
  story.Run(0, 0, 3, "a", pb::OUTCOME_FAILED).set_again(true);
  story.Run(0, 3, 4);
  EXPECT_EQ(story.Model().timing.Efficiency(), 0.25);
  EXPECT_TRUE(story.Says("repeated took 75%"));
}

TEST(Report, NamesTheKeyThatLimitsTheRun) {
  Story story(2);
  const uint64_t first = story.Grant(0, 0);
  story.Run(1, 0, 1, "b");
  story.Finish(first, 0, 9);
  EXPECT_TRUE(story.Says("90% of the work, so more than 2 slots will not help"));
  EXPECT_TRUE(story.Says("one unit, \"key0\""));
}

TEST(Report, BottleneckIsTheStageWithAQueueOrElseTheLongest) {
  Story story(2);
  pb::StageTimes& first = *story.Run(0, 0, 4).mutable_stages();
  first.set_command_us(Micros(3));
  first.set_write_us(Micros(1));
  EXPECT_TRUE(story.Says("bottleneck is the command stage"));
  story.Run(1, 4, 6).mutable_stages()->set_write_wait_us(Micros(2));
  EXPECT_TRUE(story.Says("bottleneck is the write stage"));
}

TEST(Report, NamesASlowWorker) {
  Story story(20);
  for (int at = 0; at < 10; ++at) {
    story.Run(2 * at, 4 * at, 4 * at + 1, "quick");
    story.Run(2 * at + 1, 4 * at + 1, 4 * at + 4, "slow");
  }
  EXPECT_TRUE(story.Says("Worker slow took 3.0 times as long"));
}

TEST(Report, GroupsCountChildrenWithoutTheParent) {
  pb::Payload payload;
  for (const uint32_t unit : {0, 1, 0, 0}) payload.add_units(unit);
  for (const double weight : {1, 10, 2, 4}) payload.add_weights(weight);
  payload.add_groups()->set_name("p");
  Story story;
  story.Packet({"c1", "other", "c2", "p"}, 17, payload);
  EXPECT_EQ(story.Json()["groups"][0]["children"], 3);
  story.run.mutable_definition()->add_parameters()->set_name("parent");
  EXPECT_EQ(story.Json()["groups"], nlohmann::json::parse(R"(
    [{"name": "p", "items": 3, "children": 2, "weight": 7, "packet": 1}])"));
}

TEST(Report, LargeRunIsSummarisedButShowsItsFailure) {
  Story story(500);
  for (int at = 0; at < 499; ++at) story.Run(at, at, at + 1);
  story.Run(499, 499, 499.1, "a", pb::OUTCOME_FAILED).mutable_trouble()->set_error("HTTP 500");
  EXPECT_TRUE(story.Says("10 of 500"));
  EXPECT_TRUE(story.Says("failed: HTTP 500"));
  EXPECT_LT(std::ranges::count(story.View(WriteTextReport), '\n'), 70);
  EXPECT_GT(std::ranges::count(story.View(WriteTextReport, SIZE_MAX), '\n'), 1000);
}

TEST(Report, UsersTextStaysText) {
  const std::string text = "</script><i>&\x1b[2J\xff";
  pb::Payload payload;
  payload.add_groups()->set_name(text);
  Story story;
  story.Packet({text}, 1, payload);
  story.run.mutable_status()->set_name(text);
  story.run.mutable_definition()->add_parameters()->set_value(text);
  story.Run(0, 0, 1, text, pb::OUTCOME_FAILED).mutable_trouble()->set_error(text);
  EXPECT_EQ(story.Json()["groups"][0]["name"], "</script><i>&\x1b[2J\ufffd");
  EXPECT_EQ(story.View(WriteTextReport).find_first_of("\x1b\xff"), std::string::npos);
  const std::string page = story.View(WriteHtmlReport);
  EXPECT_FALSE(absl::StrContains(page, "<i>"));
  EXPECT_TRUE(absl::StrContains(page, "&lt;/script&gt;&lt;i&gt;&amp;"));
}

TEST(Report, RunWithoutAttemptsHasEveryView) {
  for (const int packets : {0, 1}) {
    Story story(packets);
    EXPECT_EQ(story.Json()["packets"].size(), packets);
    EXPECT_TRUE(story.Says("no attempt has ended"));
    EXPECT_FALSE(absl::StrContains(story.View(WriteHtmlReport), "<canvas"));
  }
}

}  // namespace
}  // namespace ballast
