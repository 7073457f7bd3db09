#include <gmock/gmock.h>

#include <csignal>
#include <nlohmann/json.hpp>

#include "tests/support/ballast.h"

namespace ballast::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

nlohmann::json StatusOfRun(const Sandbox& box, const std::string& run = "1") {
  return nlohmann::json::parse(box.Run({"status", run, "--json"}).out);
}

void WaitForRunState(const Sandbox& box, const std::string& state) {
  WaitUntil("the run is " + state, [&] { return StatusOfRun(box)["state"] == state; });
}

// Returns once two of its six keys have started.
Process StartSixGated(const Sandbox& box, const Words& options = {}) {
  Process run =
      box.Start(Words{"run", "-", "-j2"} + options + Words{"--", box.GatedProgram(), "{}"},
                Joined(Numbers(6)));
  box.WaitForStarts(2);
  return run;
}

// Each test runs embedded, and on a broker with one worker.
class ControlAnywhere : public testing::TestWithParam<bool> {
 protected:
  void SetUp() override {
    if (!GetParam()) return;
    fleet_.emplace(box);
    fleet_->AddWorker("a", {"--slots", "4"});
    box.environment = {"BALLAST_ACCESS=" + fleet_->client_access()};
  }

  Sandbox box;

 private:
  std::optional<Fleet> fleet_;
};

INSTANTIATE_TEST_SUITE_P(, ControlAnywhere, testing::Bool(),
                         [](const auto& test) { return test.param ? "Fleet" : "Embedded"; });

TEST_P(ControlAnywhere, FirstInterruptLetsPacketsFinishAndResumeDoesTheRest) {
  Process run = StartSixGated(box);
  run.Signal(SIGINT);
  run.WaitForErr("letting running packets finish");
  box.OpenGate();
  const Exit first = run.Wait();
  EXPECT_EQ(first.code, 130) << first;
  EXPECT_EQ(Sorted(Lines(first.out)), Numbers(2));
  EXPECT_THAT(first.err, HasSubstr("to go on: ballast resume 1\n"));
  const Exit second = box.Run({"resume"});
  EXPECT_EQ(second.code, 0) << second;
  EXPECT_EQ(Sorted(Lines(first.out + second.out)), Numbers(6));
  EXPECT_EQ(Sorted(Lines(box.Read("started"))), Numbers(6));
}

TEST_P(ControlAnywhere, SecondInterruptKillsAndLeavesKeysInDoubt) {
  box.Script("work", "[ -e open ] && exec echo $1; sleep 600 & echo $! >>started; wait");
  Process run = box.Start({"run", "-", "-j2", "--", "./work", "{}"}, "1\n2\n3\n");
  box.WaitForStarts(2);
  run.Signal(SIGTERM);
  run.WaitForErr("letting running packets finish");
  run.Signal(SIGTERM);
  const Exit first = run.Wait();
  EXPECT_EQ(first.code, 143) << first;
  EXPECT_THAT(first.err, HasSubstr("ballast resume 1 --retry in-doubt"));
  for (const std::string& pid : Lines(box.Read("started"))) {
    WaitUntil("the grandchild is gone", [&] { return !IsAlive(std::stoi(pid)); });
  }
  box.OpenGate();
  const Exit second = box.Run({"resume"});
  EXPECT_EQ(second.code, 3) << second;
  EXPECT_EQ(second.out, "3\n");
  const Exit third = box.Run({"resume", "--retry", "failed,in-doubt"});
  EXPECT_EQ(third.code, 0) << third;
  EXPECT_EQ(Sorted(Lines(third.out)), Numbers(2));
}

TEST_P(ControlAnywhere, KeepOrderHoldsAcrossAnInterrupt) {
  box.Write("t.csv", "key,weight\na,9\nb,1\nc,8\nd,2\n");
  Process run = box.Start({"run", "t.csv", "--key", "key", "--weight", "weight", "-j2",
                           "--keep-order", "--", box.GatedProgram(), "{}"});
  box.WaitForStarts(2);
  run.Signal(SIGINT);
  run.WaitForErr("letting running packets finish");
  box.OpenGate();
  EXPECT_EQ(run.Wait().out, "a\n");
  EXPECT_EQ(box.Run({"output"}).out, "a\nc\n");
  EXPECT_EQ(box.Run({"resume"}).out, "b\nc\nd\n");
  EXPECT_EQ(box.Run({"resume"}).out, "");
}

TEST_P(ControlAnywhere, ResumeUsesTheStoredPlanAndSaysThatTheSourceChanged) {
  box.Write("keys", "a\nb\n");
  box.Script("work", "[ $1 = a ] || [ -e mended ] && echo $1");
  EXPECT_EQ(box.Run({"run", "keys", "--name", "job", "--", "./work", "{}"}).code, 1);
  EXPECT_EQ(box.Run({"run", "keys", "--", "true", "{}"}).code, 0);
  box.Write("mended", "");
  const Exit without_retry = box.Run({"resume", "job"});
  EXPECT_EQ(without_retry.code, 1) << without_retry;
  EXPECT_THAT(without_retry.err, testing::Not(HasSubstr("changed")));
  box.Write("keys", "x\ny\nz\n");
  const Exit exit = box.Run({"resume", "job", "--retry", "failed"});
  EXPECT_EQ(exit.code, 0) << exit;
  EXPECT_EQ(exit.out, "b\n");
  EXPECT_THAT(exit.err, HasSubstr("keys has changed"));
}

TEST_P(ControlAnywhere, PauseHoldsARunUntilResume) {
  Process run = StartSixGated(box, {"--output", "out"});
  EXPECT_EQ(box.Run({"pause"}).code, 0);
  box.OpenGate();
  WaitUntil("both are done", [&] { return StatusOfRun(box)["counts"]["done"] == 2; });
  run.WaitForErr("it is paused");
  EXPECT_EQ(StatusOfRun(box)["state"], "paused");
  EXPECT_EQ(Lines(box.Read("started")).size(), 2);
  EXPECT_EQ(box.Run({"resume"}).code, 0);
  EXPECT_EQ(run.Wait().code, 0);
  EXPECT_EQ(Sorted(Lines(box.Read("out"))), Numbers(6));
  EXPECT_EQ(box.Run({"pause"}).code, 2);
}

TEST_P(ControlAnywhere, CancelKillsWhatRuns) {
  Process run = StartSixGated(box);
  EXPECT_EQ(box.Run({"keys", "--state", "not-started"}).out, "3\n4\n5\n6\n");
  EXPECT_EQ(box.Run({"cancel"}).code, 0);
  EXPECT_EQ(run.Wait().code, 3);
  EXPECT_EQ(StatusOfRun(box)["state"], "cancelled");
  EXPECT_EQ(box.Run({"keys", "--state", "in-doubt"}).out, "1\n2\n");
}

TEST_P(ControlAnywhere, DetachedRunKeepsItsOutput) {
  const Exit exit = StartSixGated(box, {"--detach"}).Wait();
  EXPECT_EQ(exit.code, 0) << exit;
  EXPECT_EQ(exit.out, "1\n");
  EXPECT_THAT(box.Run({"status", "1"}).out, HasSubstr("2 running, 4 waiting"));
  box.OpenGate();
  WaitForRunState(box, "done");
  EXPECT_EQ(Sorted(Lines(box.Run({"output", "1"}).out)), Numbers(6));
}

TEST_P(ControlAnywhere, ClosedStdoutInterruptsResumably) {
  // The second key runs on until the reader has left and the run is interrupted.
  box.Script("work", "case $1 in 1) until [ -e left ]; do sleep 0.02; done; echo 1;;\n*) exec " +
                         box.GatedProgram() + " $1;; esac");
  box.Write("keys", Joined(Numbers(6)));
  Process run = box.StartShell(
      "{ ballast run keys -j1 -- ./work {}; echo $? >code; } | { exec <&-; touch left; }");
  run.WaitForErr("Broken pipe");
  WaitUntil("the run stops", [&] { return box.Run({"pause"}).code == 2; });
  box.OpenGate();
  run.Wait();
  EXPECT_EQ(box.Read("code"), "3\n");
  EXPECT_EQ(Sorted(Lines(box.Run({"resume"}).out)), Numbers(6));
}

TEST_P(ControlAnywhere, OutputThatMetAFullDiskIsKept) {
  const Exit exit = box.Shell("echo a | ballast run - -- cat >/dev/full");
  EXPECT_EQ(exit.code, 3) << exit;
  EXPECT_THAT(exit.err, HasSubstr("No space left"));
  EXPECT_EQ(box.Run({"resume"}).out, "a\n");
}

TEST_P(ControlAnywhere, OutputWithoutAStdoutIsKept) {
  const Exit exit = box.Shell("echo a >keys; ballast run keys -- cat >&-");
  EXPECT_EQ(exit.code, 3) << exit;
  EXPECT_THAT(exit.err, HasSubstr("Bad file descriptor"));
  EXPECT_EQ(box.Run({"resume"}).out, "a\n");
}

TEST_P(ControlAnywhere, KeysCanBeFedBack) {
  using std::string_literals::operator""s;
  box.Run({"run", "-", "-0", "--", "test", "{}", "=", "good"}, "good\0two\nlines\0 bad\0"s);
  EXPECT_EQ(box.Run({"keys", "--state", "done"}).out, "good\n");
  const Exit unfit = box.Run({"keys", "--state", "failed"});
  EXPECT_EQ(unfit.code, 2);
  EXPECT_EQ(unfit.out, "");
  EXPECT_EQ(nlohmann::json::parse(box.Run({"keys", "--json"}).out),
            R"(["good", "two\nlines", " bad"])"_json);
  EXPECT_EQ(
      box.Shell("ballast keys 1 --state failed -0 | ballast run - -0 -k -- printf '<%s>' {}").out,
      "<two\nlines>< bad>");
  EXPECT_THAT(box.Run({"keys", "--state", "broken"}).err, HasSubstr("in-doubt"));
}

TEST(Keys, ThatALineWouldChangeNeedNul) {
  const Sandbox box;
  for (const std::string key : {" ", "\xef\xbb\xbfx", "\xff\xfex", "\x1ax", "a\rb"}) {
    box.Run({"run", "-", "-0", "--", "true", "{}"}, key + '\0');
    const Exit exit = box.Run({"keys"});
    EXPECT_EQ(exit.code, 2) << exit;
    EXPECT_THAT(exit.err, HasSubstr("use -0"));
    EXPECT_EQ(box.Run({"keys", "-0"}).out, key + '\0');
  }
}

TEST_P(ControlAnywhere, PruneSparesUnfinishedRunsAndNeverReusesAnId) {
  box.Run({"run", "-", "--", "false"}, "a\n");
  box.Run({"run", "-", "--", "true", "{}"}, "a\n");
  EXPECT_EQ(box.Run({"prune", "--older-than", "1d", "--json"}).out, "{\"pruned\": []}\n");
  EXPECT_EQ(box.Run({"prune", "--json"}).out, "{\"pruned\": [2]}\n");
  EXPECT_EQ(box.Run({"prune", "1"}).code, 2);
  EXPECT_EQ(box.Run({"prune", "1", "--unfinished", "--json"}).out, "{\"pruned\": [1]}\n");
  EXPECT_THAT(box.Run({"status"}).out, HasSubstr("no runs"));
  EXPECT_EQ(box.Run({"run", "-", "--ignore-input", "--", "echo", "{run}"}, "a\n").out, "3\n");
}

TEST_P(ControlAnywhere, PruneSparesOutputThatCouldNotBePrinted) {
  EXPECT_EQ(box.Shell("echo a | ballast run - -- cat >/dev/full").code, 3);
  EXPECT_EQ(box.Run({"prune", "--json"}).out, "{\"pruned\": []}\n");
  EXPECT_THAT(box.Run({"prune", "1"}).err, HasSubstr("yet to print"));
  EXPECT_EQ(box.Run({"resume", "1"}).out, "a\n");
  EXPECT_EQ(box.Run({"prune", "--json"}).out, "{\"pruned\": [1]}\n");
}

TEST_P(ControlAnywhere, ResumeOfAnOldRunLeavesANewerOutputFileAlone) {
  box.Run({"run", "-", "--output", "day", "--", "cat"}, "old\n");
  box.Run({"run", "-", "--output", "day", "--", "cat"}, "new\n");
  EXPECT_EQ(box.Run({"resume", "1"}).code, 0);
  EXPECT_EQ(box.Read("day"), "new\n");
}

TEST_P(ControlAnywhere, StatusListsNewestFirst) {
  box.Run({"run", "-", "--name", "old", "--", "false"}, "a\n");
  box.Run({"run", "-", "--name", "new", "--", "true"}, "a\n");
  const auto runs = nlohmann::json::parse(box.Run({"status", "--json"}).out)["runs"];
  ASSERT_EQ(runs.size(), 2);
  EXPECT_EQ(runs[0]["name"], "new");
  EXPECT_EQ(runs[1]["state"], "failed");
  EXPECT_THAT(box.Run({"status"}).out, testing::ContainsRegex("1 +old +failed"));
}

TEST_P(ControlAnywhere, UnknownRunIsBadInput) {
  for (const char* verb : {"resume", "status", "output", "keys", "pause", "cancel", "prune"}) {
    for (const char* run : {"7", "nameless"}) {
      const Exit exit = box.Run({verb, run});
      EXPECT_EQ(exit.code, 2) << verb;
      EXPECT_THAT(Lines(exit.err), ElementsAre(HasSubstr("there is no run")));
    }
  }
}

TEST(LocalControl, KilledRunLeavesWhatRanInDoubt) {
  const Sandbox box;
  Process run = StartSixGated(box);
  run.Signal(SIGKILL);
  run.Wait();
  EXPECT_EQ(StatusOfRun(box)["state"], "interrupted");
  EXPECT_EQ(box.Run({"keys", "--state", "in-doubt"}).out, "1\n2\n");
  box.OpenGate();
  const Exit exit = box.Run({"resume"});
  EXPECT_EQ(exit.code, 3) << exit;
  EXPECT_EQ(Sorted(Lines(box.Read("started"))), Numbers(6));
}

TEST(LocalControl, ResumeKeepsOrChangesTheSlots) {
  const Sandbox box;
  {
    const Process killed =
        box.Start({"run", "-", "-j2", "--", box.GatedProgram(), "{}"}, Joined(Numbers(20)));
    box.WaitForStarts(2);
  }
  for (const auto& [options, slots] : {std::pair(Words{}, 2), {Words{"-j", "7"}, 7}, {{}, 7}}) {
    box.Write("started", "");
    const Process run = box.Start(Words{"resume"} + options);
    box.WaitForStarts(slots);
    EXPECT_EQ(StatusOfRun(box)["slots"], slots);
  }
}

TEST(LocalControl, DoneRunDropsTheOutputThatItDelivered) {
  const Sandbox box;
  EXPECT_EQ(box.Run({"run", "-", "--", "head", "-c", "{}", "/dev/zero"}, "20000000\n").code, 0);
  const Exit exit = box.Run({"output"});
  EXPECT_EQ(exit.code, 2);
  EXPECT_THAT(exit.err, HasSubstr("keeps no copy"));
  EXPECT_LT(std::stoi(box.Shell("du -sk state").out), 2000);
}

TEST(LocalControl, JournalOutranksTheCardAndALeftoverIsNoRun) {
  const Sandbox box;
  box.Run({"run", "-", "--name", "job", "--", "false"}, "a\n");
  box.Write("state/runs/1/card", "");
  box.Write("state/runs/2/journal.db", "");
  EXPECT_EQ(StatusOfRun(box, "job")["state"], "failed");
  EXPECT_EQ(box.Run({"keys"}).out, "a\n");
  EXPECT_EQ(box.Run({"prune"}).code, 0);
  EXPECT_TRUE(box.Has("state/runs/1"));
  EXPECT_FALSE(box.Has("state/runs/2"));
}

TEST(FleetControl, DrainedWorkerFinishesAndLeaves) {
  Sandbox box;
  Fleet fleet(box);
  box.environment = {"BALLAST_ACCESS=" + fleet.client_access()};
  Process& worker = fleet.AddWorker("a", {"--slots", "2"});
  Process run = StartSixGated(box);
  EXPECT_EQ(box.Run({"drain", "nobody"}).code, 2);
  EXPECT_EQ(box.Run({"drain", "a"}).code, 0);
  box.OpenGate();
  EXPECT_EQ(worker.Wait().code, 0);
  EXPECT_EQ(StatusOfRun(box)["counts"]["done"], 2);
  run.WaitForErr("run 1 waits: ");
  fleet.AddWorker("b");
  EXPECT_EQ(Sorted(Lines(run.Wait().out)), Numbers(6));
}

TEST(FleetControl, RunOutlivesItsClient) {
  Sandbox box;
  Fleet fleet(box);
  box.environment = {"BALLAST_ACCESS=" + fleet.client_access()};
  fleet.AddWorker("a");
  StartSixGated(box).Signal(SIGKILL);
  box.OpenGate();
  WaitForRunState(box, "done");
  EXPECT_EQ(Sorted(Lines(box.Run({"resume"}).out)), Numbers(6));
}

}  // namespace
}  // namespace ballast::test
