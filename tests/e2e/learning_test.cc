#include <gtest/gtest.h>

#include "tests/support/ballast.h"

namespace ballast::test {
namespace {

// Prints its key, and is slow for the key "slow".
Words SkewedJob(const Sandbox& box, const std::string& verb, const Words& options = {}) {
  box.Write("keys", "quick\nslow\n");
  box.Script("work", R"sh(if [ "$1" = slow ]; then sleep 0.5; fi; echo "$1")sh");
  return Words{verb, "keys", "--name", "job", "-j", "1"} + options + Words{"--", "./work", "{}"};
}

bool HasForecast(const Exit& plan) { return plan.out.find("Forecast: ") != std::string::npos; }

TEST(Learning, SecondRunStartsWithTheDearKeyUnlessToldNotToLearn) {
  const Sandbox box;
  EXPECT_EQ(box.Run(SkewedJob(box, "run", {"--no-learn"})).out, "quick\nslow\n");
  EXPECT_FALSE(HasForecast(box.Run(SkewedJob(box, "plan"))));
  EXPECT_EQ(box.Run(SkewedJob(box, "run")).out, "quick\nslow\n");
  EXPECT_FALSE(HasForecast(box.Run(SkewedJob(box, "plan", {"--no-learn"}))));
  EXPECT_EQ(box.Run({"prune"}).code, 0);
  EXPECT_TRUE(HasForecast(box.Run(SkewedJob(box, "plan"))));
  EXPECT_EQ(box.Run(SkewedJob(box, "run")).out, "slow\nquick\n");
}

TEST(Learning, RunThatNobodyFollowedTeachesToo) {
  const Sandbox box;
  Fleet fleet(box);
  fleet.AddWorker("w");
  EXPECT_EQ(fleet.Run(SkewedJob(box, "run", {"--detach"})).code, 0);
  WaitUntil("the run is done",
            [&] { return fleet.Run({"status", "job"}).out.starts_with("run 1 (job): done"); });
  EXPECT_EQ(fleet.Run(SkewedJob(box, "run")).out, "slow\nquick\n");
}

}  // namespace
}  // namespace ballast::test
