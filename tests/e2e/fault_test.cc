// The ways in which runners lose keys or run them twice, each with real processes.

#include <gmock/gmock.h>

#include <csignal>
#include <nlohmann/json.hpp>

#include "tests/support/ballast.h"

namespace ballast::test {
namespace {

using ::testing::HasSubstr;

const Words kShortLease = {"--lease", "2s"};

nlohmann::json CountsOfFirstRun(const Fleet& fleet) {
  return nlohmann::json::parse(fleet.Run({"status", "1", "--json"}).out)["counts"];
}

Words StartedKeys(const Sandbox& sandbox) { return Sorted(Lines(sandbox.Read("started"))); }

TEST(Fault, PacketThatOutlastsTheLeaseStartsOnce) {
  const Sandbox sandbox;
  Fleet fleet(sandbox, kShortLease);
  fleet.AddWorker("a");
  fleet.AddWorker("b");
  const std::string slow = sandbox.Script("slow", "echo $1 >>started; sleep 5");
  const Exit exit = fleet.Run({"run", "-", "--retries", "2", "--", slow, "{}"}, "1\n");
  EXPECT_EQ(exit.code, 0) << exit;
  EXPECT_EQ(StartedKeys(sandbox), Words{"1"});
}

TEST(Fault, LateResultOfAFrozenWorkerCountsThoughAnotherHasItsName) {
  const Sandbox sandbox;
  Fleet fleet(sandbox, kShortLease);
  const Process& frozen = fleet.AddWorker("a");
  Process run = fleet.Start({"run", "-", "--", sandbox.GatedProgram(), "{}"}, "1\n");
  sandbox.WaitForStarts(1);
  frozen.Signal(SIGSTOP);
  const Exit exit = run.Wait();
  EXPECT_EQ(exit.code, 3) << exit;
  EXPECT_THAT(exit.err, HasSubstr("1 in doubt"));

  fleet.AddWorker("a");
  sandbox.OpenGate();
  frozen.Signal(SIGCONT);
  WaitUntil("the late result", [&] { return CountsOfFirstRun(fleet)["done"] == 1; });
  EXPECT_EQ(StartedKeys(sandbox), Words{"1"});
  EXPECT_EQ(fleet.Run({"output", "1"}).out, "1\n");
}

TEST(Fault, NewWorkerWithADeadOnesNameDoesNotRepeatItsPacket) {
  const Sandbox sandbox;
  Fleet fleet(sandbox, kShortLease);
  const Process& dead = fleet.AddWorker("a", {"--slots", "1"});
  Process run = fleet.Start({"run", "-", "--", sandbox.GatedProgram(), "{}"}, "1\n2\n3\n");
  sandbox.WaitForStarts(1);
  dead.Signal(SIGKILL);
  fleet.AddWorker("a", {"--slots", "1"});
  sandbox.WaitForStarts(2);
  sandbox.OpenGate();
  EXPECT_EQ(run.Wait().code, 3);
  EXPECT_EQ(StartedKeys(sandbox), Numbers(3));
  EXPECT_EQ(fleet.Run({"keys", "1", "--state", "in-doubt"}).out, "1\n");
  EXPECT_EQ(fleet.Run({"resume", "1", "--retry", "in-doubt"}).out, "1\n");
}

TEST(Fault, BrokerKilledThreeTimesWhilePacketsFinish) {
  const Sandbox sandbox;
  Fleet fleet(sandbox);
  fleet.AddWorker("a", {"--slots", "2"});
  fleet.AddWorker("b", {"--slots", "2"});
  const std::string brief = sandbox.Script("brief", "echo $1 >>started; sleep 0.01; echo $1");
  Process run = fleet.Start({"run", "-", "--", brief, "{}"}, Joined(Numbers(400)));
  for (const size_t starts : {40, 120, 200}) {
    WaitUntil("more starts", [&] { return StartedKeys(sandbox).size() >= starts; });
    fleet.RestartBroker();
  }
  const Exit exit = run.Wait();
  EXPECT_EQ(exit.code, 0) << exit.err;
  EXPECT_EQ(StartedKeys(sandbox), Sorted(Numbers(400)));
  EXPECT_EQ(Sorted(Lines(exit.out)), Sorted(Numbers(400)));
  EXPECT_EQ(CountsOfFirstRun(fleet)["done"], 400);
}

TEST(Fault, ClientKilledWhilePublishingRunsNothing) {
  const Sandbox sandbox;
  Fleet fleet(sandbox);
  fleet.AddWorker("a");
  // Long keys, so that publishing takes far longer than noticing that it has begun.
  ASSERT_EQ(sandbox.Shell("seq -f %0200.0f 400000 >keys").code, 0);
  Process run = fleet.Start({"run", "keys", "--", sandbox.GatedProgram(), "{}"});
  const std::string log = sandbox / "broker/journal.db-wal";
  WaitUntil("the first chunks", [&] { return std::filesystem::file_size(log) > 300'000; });
  run.Signal(SIGKILL);
  run.Wait();
  fleet.RestartBroker();
  EXPECT_EQ(fleet.Run({"run", "-", "--", "echo", "{}"}, "next\n").out, "next\n");
  EXPECT_EQ(CountsOfFirstRun(fleet)["done"], 1);
  EXPECT_FALSE(sandbox.Has("started"));
}

TEST(Fault, KeyThatKillsItsWorkerTakesNoOtherWithIt) {
  const Sandbox sandbox;
  Fleet fleet(sandbox, kShortLease);
  for (const char* name : {"a", "b", "c", "d"}) fleet.AddWorker(name, {"--slots", "2"});
  const std::string program =
      sandbox.Script("program", "[ $1 != 150 ] || { echo $1 >>started; kill -9 $PPID; }");
  const Exit exit =
      fleet.Run({"run", "-", "--retries", "2", "--", program, "{}"}, Joined(Numbers(300)));
  EXPECT_EQ(exit.code, 3) << exit;
  EXPECT_EQ(StartedKeys(sandbox).size(), 3U);
  EXPECT_EQ(CountsOfFirstRun(fleet)["done"], 299);
  EXPECT_EQ(fleet.Run({"keys", "1", "--state", "in-doubt"}).out, "150\n");
}

TEST(Fault, NobodyHoardsLongPackets) {
  const Sandbox sandbox;
  Fleet fleet(sandbox);
  fleet.AddWorker("a", {"--slots", "1"});
  Process run = fleet.Start({"run", "-", "--", sandbox.GatedProgram(), "{}"}, Joined(Numbers(4)));
  sandbox.WaitForStarts(1);
  for (const char* name : {"b", "c", "d"}) fleet.AddWorker(name, {"--slots", "1"});
  sandbox.WaitForStarts(4);
  sandbox.OpenGate();
  EXPECT_EQ(run.Wait().code, 0);
}

TEST(Fault, BrokenHostDoesNotEatTheQueue) {
  const Sandbox sandbox;
  Fleet fleet(sandbox);
  fleet.AddWorker("good", {"--slots", "1"});
  fleet.AddWorker("broken", {"--slots", "1"});
  const std::string program = sandbox.Script("program", "[ $BALLAST_WORKER = good ] && sleep 0.02");
  EXPECT_EQ(fleet.Run({"run", "-", "--", program, "{}"}, Joined(Numbers(60))).code, 1);
  EXPECT_EQ(CountsOfFirstRun(fleet)["failed"], 3);
  EXPECT_THAT(fleet.broker().err(), HasSubstr("worker broken is benched"));
}

TEST(Fault, KilledWorkerLeavesNoOrphan) {
  const Sandbox sandbox;
  Fleet fleet(sandbox);
  const Process& worker = fleet.AddWorker("a");
  const std::string program = sandbox.Script("program", "sleep 600 & echo $! >>started; wait");
  const Process run = fleet.Start({"run", "-", "--", program, "{}"}, "1\n");
  sandbox.WaitForStarts(1);
  const pid_t grandchild = std::stoi(sandbox.Read("started"));
  ASSERT_TRUE(IsAlive(grandchild));
  worker.Signal(SIGKILL);
  WaitUntil("the grandchild's end", [&] { return !IsAlive(grandchild); });
}

TEST(Fault, FloodOfStderrBeforeReadingStdin) {
  const Sandbox sandbox;
  const std::string program = sandbox.Script("program", "head -c 50000000 /dev/zero >&2; wc -l");
  const Exit exit =
      sandbox.Run({"run", "-", "--packets", "1", "--", program}, Joined(Numbers(50'000)));
  EXPECT_EQ(exit.code, 0);
  EXPECT_EQ(exit.out, "50000\n");
}

TEST(Fault, MoreSlotsThanDescriptors) {
  const Sandbox sandbox;
  sandbox.Script("program", "sleep 0.1; echo $1");
  const Exit exit = sandbox.Shell("ulimit -n 128; seq 250 | ballast run - -j 200 -- ./program {}");
  EXPECT_EQ(exit.code, 0) << exit.err;
  EXPECT_EQ(Sorted(Lines(exit.out)), Sorted(Numbers(250)));
}

TEST(Fault, FullDiskStopsARunResumably) {
  const Sandbox sandbox;
  if (sandbox.Shell("unshare -rm true").code != 0) GTEST_SKIP() << "needs a mount namespace";
  sandbox.Script("program",
                 "echo $1 >>started; [ $1 != 5 ] || cat /dev/zero >disk/filler; echo $1");
  sandbox.Script("story", R"(
    mkdir disk && mount -t tmpfs -o size=32m none disk
    seq 300 | ballast run - --state-dir disk/state -j 1 -- ./program {} 2>first
    echo $? >>first
    rm disk/filler
    ballast resume --state-dir disk/state)");
  const Exit exit = sandbox.Shell("unshare -rm ./story");
  EXPECT_THAT(sandbox.Read("first"), HasSubstr("is full"));
  EXPECT_EQ(Lines(sandbox.Read("first")).back(), "3");
  EXPECT_EQ(exit.code, 0) << exit.err;
  EXPECT_EQ(StartedKeys(sandbox), Sorted(Numbers(300)));
  EXPECT_EQ(Sorted(Lines(exit.out)), Sorted(Numbers(300)));
}

TEST(Fault, LargeOutputsThatFillTheDiskAreWholeAfterResume) {
  const Sandbox sandbox;
  if (sandbox.Shell("unshare -rm true").code != 0) GTEST_SKIP() << "needs a mount namespace";
  sandbox.Script("story", R"(
    mkdir disk && mount -t tmpfs -o size=64m none disk
    head -c 40m /dev/zero >disk/filler
    seq 20 | ballast run - --state-dir disk/state -j 1 -o out -- sh -c 'seq 300000' sh {} 2>first
    rm disk/filler
    ballast resume --state-dir disk/state --retry in-doubt
    for i in $(seq 20); do seq 300000; done | cmp - out && ls disk/state/runs/1)");
  const Exit exit = sandbox.Shell("unshare -rm ./story");
  EXPECT_THAT(sandbox.Read("first"), HasSubstr("is full"));
  EXPECT_EQ(exit.code, 0) << exit;
  EXPECT_THAT(exit.out, testing::Not(HasSubstr("output-")));
}

TEST(Fault, DamagedJournalIsRefusedAndLeftAsItIs) {
  const Sandbox sandbox;
  ASSERT_EQ(sandbox.Run({"run", "-", "--", "false", "{}"}, "customer-one\n").code, 1);
  std::string journal = sandbox.Read("state/runs/1/journal.db");
  journal.replace(journal.find("customer-one"), 12, "customer-two");
  sandbox.Write("state/runs/1/journal.db", journal);
  const Exit flipped = sandbox.Run({"resume", "1", "--retry", "failed"});
  EXPECT_EQ(flipped.code, 2);
  EXPECT_THAT(flipped.err, HasSubstr("journal.db is damaged"));

  const std::string garbage(8192, 'x');
  sandbox.Write("broker/journal.db", garbage);
  const Exit overwritten =
      sandbox.Run({"broker", "--state-dir", "broker", "--listen", "127.0.0.1:0"});
  EXPECT_EQ(overwritten.code, 2);
  EXPECT_THAT(overwritten.err, HasSubstr("journal.db is damaged"));
  EXPECT_EQ(sandbox.Read("broker/journal.db"), garbage);
}

TEST(Fault, SecondBrokerOnAFolderIsRefused) {
  const Sandbox sandbox;
  const Fleet fleet(sandbox);
  const Exit second = sandbox.Run({"broker", "--state-dir", "broker", "--listen", "127.0.0.1:0"});
  EXPECT_EQ(second.code, 75);
  EXPECT_THAT(second.err, HasSubstr("another broker is using"));
  EXPECT_EQ(fleet.Run({"status"}).code, 0);
}

}  // namespace
}  // namespace ballast::test
