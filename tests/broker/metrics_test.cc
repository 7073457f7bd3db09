#include "broker/metrics.h"

#include <gtest/gtest.h>

#include <set>

namespace ballast {
namespace {

TEST(BrokerMetrics, KeepsOnlyTheJobNamesThatWereActiveLast) {
  Journal journal(":memory:", false);
  journal.Commit();
  BrokerMetrics metrics(journal);
  const auto touch = [&](const std::string& name) {
    pb::RunDefinition definition;
    definition.set_name(name);
    metrics.OnPage(LiveRun(RunId{1}, definition, Ledger()), pb::Page());
  };
  for (size_t job = 0; job < 2 * BrokerMetrics::kMostJobs; ++job) {
    touch("steady");
    touch(std::to_string(job));
  }

  const MetricSheet sheet = metrics.Collect(Scheduler(kDefaultLease), Instant());
  std::set<std::string> names;
  for (const auto& sample : sheet.families().front().metric) names.insert(sample.label.at(0).value);
  EXPECT_EQ(names.size(), BrokerMetrics::kMostJobs);
  EXPECT_TRUE(names.contains("steady"));
  EXPECT_FALSE(names.contains("0"));
}

}  // namespace
}  // namespace ballast
