#include <gmock/gmock.h>

#include <csignal>

#include "tests/support/ballast.h"

namespace ballast::test {
namespace {

using testing::HasSubstr;
using testing::Not;

// Logs and prints each key. It stops at one for which the file bad-KEY is there, and waits at one
// for which slow-KEY is.
void WriteBillingScript(const Sandbox& box) {
  box.Script("bill", R"(for key; do
    echo "$key" >>started
    while [ -e "slow-$key" ]; do sleep 0.02; done
    [ -e "bad-$key" ] && exit 7
    echo "$key"
  done; true)");
}

// Each test runs embedded, and on a fleet.
class Settling : public testing::TestWithParam<bool> {
 protected:
  void SetUp() override {
    WriteBillingScript(box);
    if (!GetParam()) return;
    fleet.emplace(box);
    fleet->AddWorker("w", {"--slots", "1"});
    box.environment = {"BALLAST_ACCESS=" + fleet->client_access()};
  }

  // Keys 1 to 6 in two calls. The second does 4, fails at 5, and leaves all three in doubt.
  Exit RunIntoDoubt(const Words& options = {}) const {
    box.Write("bad-5", "");
    const Exit exit = box.Run(
        Words{"run", "-", "-j1", "--packet-items", "3"} + options + Words{"--", "./bill", "{keys}"},
        Joined(Numbers(6)));
    EXPECT_EQ(exit.code, 3) << exit;
    std::filesystem::remove(box / "bad-5");
    return exit;
  }

  std::string KeysIn(const std::string& state) const {
    return box.Run({"keys", "--state", state}).out;
  }

  Sandbox box;
  std::optional<Fleet> fleet;
};

INSTANTIATE_TEST_SUITE_P(, Settling, testing::Bool(),
                         [](const auto& test) { return test.param ? "Fleet" : "Embedded"; });

TEST_P(Settling, EachKeyBecomesWhatTheOperatorSaysAndOnlyTheUnstartedRuns) {
  RunIntoDoubt();
  EXPECT_EQ(box.Run({"settle", "--as", "done", "--keys", "-"}, "4\n").code, 0);
  EXPECT_EQ(box.Run({"settle", "--as", "skipped", "--key", "5", "--note", "gone"}).code, 0);
  EXPECT_THAT(box.Run({"settle", "--as", "not-started", "--state", "in-doubt", "--json"}).out,
              HasSubstr(R"("settled": 1,)"));
  EXPECT_EQ(KeysIn("done") + KeysIn("not-started"), "1\n2\n3\n4\n6\n");
  EXPECT_EQ(box.Read("started"), Joined(Numbers(5)));

  const Exit resumed = box.Run({"resume", "--retry", "failed,in-doubt"});
  EXPECT_TRUE(resumed.code == 0 && resumed.out == "6\n") << resumed;
  EXPECT_EQ(box.Read("started"), Joined(Numbers(6)));
  EXPECT_EQ(KeysIn("skipped"), "5\n");
}

TEST_P(Settling, APacketIsChosenByItsNumber) {
  RunIntoDoubt();
  EXPECT_EQ(box.Run({"keys", "--packet", "2"}).out, "4\n5\n6\n");
  EXPECT_THAT(box.Run({"settle", "--as", "skipped", "--packet", "3"}).err,
              HasSubstr("has no packet 3"));
  EXPECT_EQ(box.Run({"settle", "--as", "skipped", "--packet", "1", "--packet", "2"}).code, 0);
  EXPECT_EQ(KeysIn("skipped"), "4\n5\n6\n");
}

TEST_P(Settling, OneKeyThatIsUnknownOrHasSucceededRefusesAll) {
  RunIntoDoubt();
  for (const auto& [keys, words] :
       {std::pair("4\n44\n", R"(has no key "44")"), {"4\n1\n", R"(key "1" is done)"}}) {
    const Exit exit = box.Run({"settle", "--as", "not-started", "--keys", "-"}, keys);
    EXPECT_EQ(exit.code, 2);
    EXPECT_THAT(exit.err, HasSubstr(words));
  }
  EXPECT_EQ(box.Run({"settle", "--as", "done"}).code, 2);
  EXPECT_EQ(box.Run({"settle", "--as", "failed", "--key", "4"}).code, 2);
  EXPECT_EQ(KeysIn("in-doubt"), "4\n5\n6\n");

  EXPECT_EQ(box.Run({"settle", "--as", "not-started", "--key", "1", "--force"}).code, 0);
  EXPECT_EQ(box.Run({"resume"}).out, "1\n");
}

TEST_P(Settling, ARunningKeyIsRefusedAndAWaitingOneIsLeftOut) {
  box.Write("slow-1", "");
  Process run =
      box.Start({"run", "-", "-j1", "--prefetch", "0", "--", "./bill", "{}"}, "1\n2\n3\n");
  box.WaitForStarts(1);
  const Exit refused = box.Run({"settle", "--as", "skipped", "--key", "1", "--key", "2"});
  EXPECT_EQ(refused.code, 2);
  EXPECT_THAT(refused.err, HasSubstr(R"(key "1" is running)"));
  EXPECT_EQ(box.Run({"settle", "--as", "skipped", "--key", "3"}).code, 0);
  std::filesystem::remove(box / "slow-1");
  EXPECT_EQ(run.Wait().code, 0);
  EXPECT_EQ(box.Read("started"), "1\n2\n");
}

TEST_P(Settling, AListMayHaveABomAndCarriageReturns) {
  RunIntoDoubt();
  box.Write("list.csv", "\xEF\xBB\xBF" + std::string("4\r\n6\r\n"));
  EXPECT_EQ(box.Run({"settle", "--as", "done", "--keys", "list.csv"}).code, 0);
  EXPECT_EQ(KeysIn("in-doubt"), "5\n");
}

TEST_P(Settling, RangesAreListedAndTakenBack) {
  box.Write("bad-4", "");
  const Words run = {"run", "-", "--packet-items", "3", "-j1", "--", "./bill", "{from}", "{to}"};
  EXPECT_EQ(box.Run(run, Joined(Numbers(9))).code, 3);
  const Exit listed = box.Run({"keys", "--state", "in-doubt"});
  EXPECT_EQ(listed.out, "4\t6\n");
  EXPECT_THAT(listed.err, HasSubstr("not a worklist"));

  EXPECT_EQ(box.Run({"settle", "--as", "done", "--key", "5"}).code, 0);
  EXPECT_EQ(box.Run({"keys", "--state", "in-doubt", "--json"}).out,
            R"([{"from": "4", "to": "4"}, {"from": "6", "to": "6"}])"
            "\n");
  EXPECT_EQ(
      box.Shell("ballast keys --state in-doubt | ballast settle --as not-started --keys -").code,
      0);
  std::filesystem::remove(box / "bad-4");
  EXPECT_EQ(box.Run({"resume"}).out, "4\n4\n6\n6\n");
  EXPECT_EQ(KeysIn("done"), "1\t3\n4\t6\n7\t9\n");
}

TEST_P(Settling, ResumeCompletesTheRunWithOneFileAndOneEvent) {
  const auto events = [&] {
    return box
        .Shell(GetParam() ? "sqlite3 broker/journal.db 'select count(*) from events'"
                          : "cat state/events | grep -ao billed | wc -l")
        .out;
  };
  RunIntoDoubt({"-o", "out", "--event", "billed"});
  EXPECT_THAT(box.Run({"settle", "--as", "skipped", "--state", "in-doubt"}).err,
              HasSubstr("to complete it: ballast resume 1"));
  EXPECT_EQ(events(), "0\n");
  EXPECT_EQ(box.Run({"resume"}).code, 0);
  EXPECT_EQ(box.Read("out"), "1\n2\n3\n");
  EXPECT_EQ(events(), "1\n");

  std::filesystem::remove(box / "out");
  EXPECT_EQ(box.Run({"resume"}).code, 0);
  EXPECT_FALSE(box.Has("out"));

  EXPECT_EQ(box.Run({"settle", "--as", "not-started", "--key", "6"}).code, 0);
  EXPECT_EQ(box.Run({"resume"}).code, 0);
  EXPECT_EQ(box.Read("out"), "1\n2\n3\n6\n");
  EXPECT_EQ(events(), "1\n");
  EXPECT_EQ(box.Run({"prune", "--json"}).out, "{\"pruned\": [1]}\n");
}

TEST_P(Settling, AOnceKeyCountsAsDone) {
  RunIntoDoubt({"--name", "daily", "--once", "monday"});
  box.Run({"settle", "daily", "--as", "skipped", "--state", "in-doubt"});
  const Words again = {"run", "-", "--name", "daily", "--once", "monday", "--", "./bill", "{keys}"};
  EXPECT_EQ(box.Run(again, "7\n").code, 0);
  EXPECT_EQ(box.Run({"prune", "--json"}).out, "{\"pruned\": [1]}\n");
  EXPECT_EQ(box.Run(again, "7\n").code, 0);
  EXPECT_EQ(box.Read("started"), Joined(Numbers(5)));
}

TEST_P(Settling, AdviceOnDoubtComesBeforeTheRetryAndNamesTheRepeat) {
  EXPECT_THAT(RunIntoDoubt().err,
              testing::ContainsRegex("ballast log 1 --state in-doubt.*"
                                     "ballast keys 1 --state in-doubt.*"
                                     "ballast settle 1 --as .* --keys FILE.*"
                                     "resume 1 --retry in-doubt` runs all keys in doubt AGAIN.*"
                                     "--done-line"));
  box.Write("bad-5", "");
  const std::string said = box.Run({"run", "-", "--", "./bill", "{}"}, "4\n5\n").err;
  EXPECT_THAT(said, testing::ContainsRegex("log 2 --state failed.*resume 2 --retry failed.*"
                                           "settle 2 --as skipped --state failed"));
  EXPECT_THAT(said, Not(HasSubstr("AGAIN")));
}

TEST_P(Settling, AdviceSaysWhenAPlainResumeRepeatsKeys) {
  box.Write("slow-2", "");
  box.Write("bad-2", "");
  Process run = box.Start(
      {"run", "-", "--retries", "1", "--packets", "1", "--", "./bill", "{keys}"}, "1\n2\n");
  box.WaitForStarts(2);
  EXPECT_THAT(box.Run({"pause"}).err, HasSubstr("# --retries may run items AGAIN"));
  run.Signal(SIGTERM);
  WaitUntil("the run is interrupted", [&] { return box.Run({"pause"}).code == 2; });
  std::filesystem::remove(box / "slow-2");
  EXPECT_THAT(run.Wait().err, HasSubstr("to go on: ballast resume 1  # runs 2 items AGAIN"));
  EXPECT_THAT(box.Run({"settle", "--as", "done", "--key", "1"}).err,
              HasSubstr("# runs 1 item AGAIN"));
}

TEST_P(Settling, WithoutARunOnlyThisFoldersIsChanged) {
  ASSERT_EQ(box.Shell("mkdir mine other none").code, 0);
  const auto in = [&](const std::string& folder, const std::string& command) {
    return box.Shell("cd " + folder + " && " + command);
  };
  const std::string run =
      " | ballast run - -- sh -c 'echo $1 >>" + box / "started" + "; false' sh {}";
  EXPECT_EQ(in("mine", "echo a" + run).code, 1);
  EXPECT_EQ(in("other", "echo b" + run).code, 1);

  EXPECT_EQ(in("mine", "ballast resume --retry failed").code, 1);
  EXPECT_EQ(in("mine", "ballast keys").out, "a\n");
  EXPECT_EQ(in("none", "ballast keys").out, "b\n");
  for (const std::string verb :
       {"resume --retry failed", "pause", "cancel", "settle --as done --state failed"}) {
    const Exit exit = in("none", "ballast " + verb);
    EXPECT_EQ(exit.code, 2) << verb;
    EXPECT_THAT(exit.err, testing::ContainsRegex("give a RUN; the latest is run 2, from .*/other"));
  }
  EXPECT_EQ(box.Read("started"), "a\nb\na\n");
  EXPECT_EQ(in("none", "ballast settle 2 --as done --state failed").code, 0);
}

// Key 1 is in doubt, and its worker frozen.
class SettlingALostKey : public testing::Test {
 protected:
  void SetUp() override {
    WriteBillingScript(box);
    box.Write("slow-1", "");
    frozen = &fleet.AddWorker("frozen", {"--slots", "1"});
    Process run = fleet.Start({"run", "-", "-o", "out", "--", "./bill", "{}"}, "1\n");
    box.WaitForStarts(1);
    frozen->Signal(SIGSTOP);
    ASSERT_EQ(run.Wait().code, 3);
    std::filesystem::remove(box / "slow-1");
  }

  Sandbox box;
  Fleet fleet{box, {"--lease", "1s"}};
  Process* frozen = nullptr;
};

TEST_F(SettlingALostKey, AsNotStartedNeedsForce) {
  const Words settle = {"settle", "--as", "not-started", "--key", "1"};
  const Exit refused = fleet.Run(settle);
  EXPECT_EQ(refused.code, 2);
  EXPECT_THAT(refused.err, HasSubstr("may still run it"));
  EXPECT_EQ(fleet.Run({"keys", "--state", "in-doubt"}).out, "1\n");

  EXPECT_EQ(fleet.Run(settle + Words{"--force"}).code, 0);
  fleet.AddWorker("heir");
  EXPECT_EQ(fleet.Run({"resume"}).code, 0);
  EXPECT_EQ(box.Read("out"), "1\n");
}

TEST_F(SettlingALostKey, LastsThroughARestartUntilALateSuccessOverridesIt) {
  EXPECT_EQ(fleet.Run({"settle", "--as", "skipped", "--key", "1"}).code, 0);
  fleet.RestartBroker();
  EXPECT_EQ(fleet.Run({"keys", "--state", "skipped"}).out, "1\n");
  EXPECT_EQ(fleet.Run({"resume"}).code, 0);
  EXPECT_TRUE(box.Has("out") && box.Read("out").empty());

  frozen->Signal(SIGCONT);
  WaitUntil("the key is done", [&] { return fleet.Run({"keys", "--state", "done"}).out == "1\n"; });
  EXPECT_EQ(fleet.Run({"resume"}).code, 0);
  EXPECT_EQ(box.Read("out"), "1\n");
  EXPECT_EQ(box.Read("started"), "1\n");
}

}  // namespace
}  // namespace ballast::test
