// Every key's truth inside a batch, with real processes and a ledger of what really ran.

#include <gmock/gmock.h>

#include <csignal>
#include <nlohmann/json.hpp>

#include "tests/support/ballast.h"
#include "tests/support/http_target.h"

namespace ballast::test {
namespace {

using testing::HasSubstr;

const Words kReceipts = {"--done-line", "^billed (\\S+)", "--fail-line",
                         "^no such customer (\\S+)"};

uint64_t CountOf(const Sandbox& box, const char* state) {
  const Exit status = box.Run({"status", "1", "--json"});
  return status.code != 0 ? 0 : nlohmann::json::parse(status.out)["counts"][state].get<uint64_t>();
}

Words KeysIn(const Sandbox& box, const std::string& state) {
  return Sorted(Lines(box.Run({"keys", "1", "--state", state}).out));
}

bool HasRepeats(const Words& lines) {
  const Words sorted = Sorted(lines);
  return std::ranges::adjacent_find(sorted) != sorted.end();
}

// Each test runs embedded, and on a broker with one worker.
class Batch : public testing::TestWithParam<bool> {
 protected:
  void SetUp() override {
    if (!GetParam()) return;
    fleet.emplace(box, Words{"--lease", "2s"});
    worker = &fleet->AddWorker("a", {"--slots", "2"});
    box.environment = {"BALLAST_ACCESS=" + fleet->client_access()};
  }

  // Kills whichever process holds the slots, and sees the run to its end with another.
  Exit KillWorkerAndGoOn(Process& run) {
    (GetParam() ? *worker : run).Signal(SIGKILL);
    if (!GetParam()) {
      run.Wait();
      return box.Run({"resume"});
    }
    fleet->AddWorker("b", {"--slots", "2"});
    return run.Wait();
  }

  Sandbox box;
  std::optional<Fleet> fleet;
  Process* worker = nullptr;
};

INSTANTIATE_TEST_SUITE_P(, Batch, testing::Bool(),
                         [](const auto& each) { return each.param ? "Fleet" : "Embedded"; });

TEST_P(Batch, OneBadKeyIn100000IsTheOnlyOneThatFails) {
  box.Script("bill", R"(for k; do
    [ $k = 700 ] && { echo "no such customer $k" >&2; exit 7; }
    echo $k >&3; echo billed $k
  done 3>>ledger)");
  const Exit exit = box.Run(Words{"run", "-", "--sequential", "-k", "-o", "out"} + kReceipts +
                                Words{"--", "./bill", "{keys}"},
                            Joined(Numbers(100'000)));
  EXPECT_EQ(exit.code, 1) << exit;
  EXPECT_EQ(CountOf(box, "done"), 99'999);
  EXPECT_EQ(KeysIn(box, "failed"), Words{"700"});
  EXPECT_THAT(box.Run({"log", "--key", "700"}).out, HasSubstr("no such customer 700"));
  EXPECT_FALSE(box.Has("out"));

  EXPECT_EQ(box.Run({"settle", "1", "--as", "skipped", "--state", "failed"}).code, 0);
  EXPECT_EQ(box.Run({"resume"}).code, 0);
  Words good = Numbers(100'000);
  std::erase(good, "700");
  EXPECT_TRUE(Sorted(Lines(box.Read("ledger"))) == Sorted(good));
  for (std::string& line : good) line.insert(0, "billed ");
  EXPECT_TRUE(box.Read("out") == Joined(good));
}

TEST_P(Batch, WithoutReceiptsNothingOfAFailedCallPassesForFailed) {
  box.Script("bill", "for k; do [ $k = 70 ] && exit 7; echo $k >>ledger; done");
  const Exit exit = box.Run({"run", "-", "--", "./bill", "{keys}"}, Joined(Numbers(1000)));
  EXPECT_EQ(exit.code, 3) << exit;
  EXPECT_THAT(KeysIn(box, "in-doubt"), testing::Contains("70"));
  EXPECT_EQ(box.Run({"resume", "--retry", "failed"}).code, 3);
  EXPECT_FALSE(HasRepeats(Lines(box.Read("ledger"))));
}

TEST_P(Batch, AKilledWorkerLeavesInDoubtOnlyTheKeysWithoutAReceipt) {
  box.Script("bill", "for k; do [ $k = 31 ] && exec sleep 600; echo billed $k; done");
  Process run = box.Start(
      Words{"run", "-", "--packets", "1", "-k"} + kReceipts + Words{"--", "./bill", "{keys}"},
      Joined(Numbers(50)));
  WaitUntil("the receipts are durable", [&] { return CountOf(box, "done") == 30; });
  const Exit exit = KillWorkerAndGoOn(run);
  EXPECT_EQ(exit.code, 3) << exit;
  EXPECT_EQ(KeysIn(box, "done"), Sorted(Numbers(30)));
  EXPECT_EQ(CountOf(box, "in_doubt"), 20);
  EXPECT_EQ(Lines(exit.out).size(), 30);
  EXPECT_EQ(box.Run({"output"}).out, exit.out);
}

TEST_P(Batch, UnderBulkAKilledWorkerLeavesTheRestOfThePacketNotStarted) {
  // Until the gate opens, a second's work is at most 20 calls.
  box.Script("bill", R"(printf '%s\n' "$@" | tee -a ledger; [ -e open ] || sleep 0.05)");
  Process run = box.Start({"run", "-", "--packets", "1", "--bulk", "5", "--", "./bill", "{keys}"},
                          Joined(Numbers(2000)));
  WaitUntil("some calls are durable", [&] { return CountOf(box, "done") >= 100; });
  (GetParam() ? *worker : run).Signal(SIGSTOP);
  box.OpenGate();
  EXPECT_EQ(KillWorkerAndGoOn(run).code, 3);
  EXPECT_LE(CountOf(box, "in_doubt"), 100);
  EXPECT_EQ(CountOf(box, "done") + CountOf(box, "in_doubt"), 2000);
  EXPECT_FALSE(HasRepeats(Lines(box.Read("ledger"))));
  EXPECT_TRUE(Sorted(Lines(box.Run({"output"}).out)) == KeysIn(box, "done"));
}

TEST_P(Batch, OverHttpAKilledWorkerLeavesTheRestOfThePacketNotStarted) {
  const HttpTarget target([](const HttpRequest&) { return HttpAnswer(); });
  Process run = box.Start(
      {"run", "-", "--packets", "1", "--bulk", "5", "--rate", "40/s", "--http", target.url()},
      Joined(Numbers(800)));
  WaitUntil("some calls are durable", [&] { return CountOf(box, "done") >= 100; });
  EXPECT_EQ(KillWorkerAndGoOn(run).code, 3);
  EXPECT_LE(CountOf(box, "in_doubt"), 300);
  EXPECT_EQ(CountOf(box, "done") + CountOf(box, "in_doubt"), 800);
  Words bodies;
  for (const HttpRequest& request : target.requests()) bodies.push_back(request.body);
  EXPECT_FALSE(HasRepeats(bodies));
}

TEST_P(Batch, ATargetThatIsAwayStopsTheRunWithNothingStarted) {
  HttpTarget target([](const HttpRequest&) { return HttpAnswer(); });
  target.RefuseConnections();
  const Exit exit = box.Run({"run", "-", "--http", target.url()}, Joined(Numbers(5000)));
  EXPECT_EQ(exit.code, 3) << exit;
  EXPECT_THAT(exit.err, HasSubstr("cannot connect: Connection refused"));
  EXPECT_THAT(exit.err, HasSubstr("calls in a row finished no item"));
  EXPECT_EQ(CountOf(box, "not_started"), 5000);
}

TEST_P(Batch, KeysThatNobodyReadsAreNotDoneAndStopTheRun) {
  const Exit exit =
      box.Run({"run", "-", "--packet-items", "1", "--", "rm", "-f"}, Joined(Numbers(50)));
  EXPECT_EQ(exit.code, 3) << exit;
  EXPECT_THAT(exit.err, HasSubstr("{} (one key) or {keys} (many)"));
  EXPECT_EQ(CountOf(box, "done"), 0);
  EXPECT_GT(CountOf(box, "not_started"), 0);
  EXPECT_EQ(box.Run({"run", "-", "--", "true", "{packet}"}, "a\n").code, 0);
}

TEST_P(Batch, ARunStopsWhenItsTargetDiesEvenInsideOnePacket) {
  box.Script("send", "echo $1 >>ledger; [ $(wc -l <ledger) -le 30 ]");
  const Exit exit = box.Run({"run", "-", "--packets", "1", "--bulk", "1", "--", "./send", "{keys}"},
                            Joined(Numbers(1000)));
  EXPECT_THAT(exit.err, HasSubstr("calls in a row finished no item"));
  EXPECT_EQ(CountOf(box, "done"), 30);
  EXPECT_EQ(CountOf(box, "failed"), 25);
}

TEST_P(Batch, IsolateDefeatsNeitherRuleForStopping) {
  box.Script("broken", "echo >>ledger; exit 1");
  const Words job = {"run", "-", "-j1", "--isolate", "--packets", "4"};
  const Words command = {"--", "./broken", "{keys}"};
  EXPECT_EQ(box.Run(job + command, Joined(Numbers(2000))).code, 3);
  EXPECT_LT(box.Read("ledger").size(), 100);
  box.Write("ledger", "");
  EXPECT_EQ(box.Run(job + Words{"--max-failures", "3"} + command, Joined(Numbers(2000))).code, 3);
  EXPECT_EQ(box.Read("ledger").size(), 3);
}

TEST_P(Batch, IsolateGetsPastManyBadKeysInARow) {
  box.Script("work", "for k; do [ $k -le 25 ] && exit 1; done; echo $*");
  const Exit exit =
      box.Run({"run", "-", "--isolate", "--packet-items", "100", "--", "./work", "{keys}"},
              Joined(Numbers(3000)));
  // The last packet may be left, with nothing else to try. Each `resume` then gets further.
  for (int round = 0; round < 5 && CountOf(box, "in_doubt") > 0; ++round) box.Run({"resume"});
  EXPECT_EQ(KeysIn(box, "failed"), Sorted(Numbers(25))) << exit;
  EXPECT_EQ(CountOf(box, "done"), 2975);
}

TEST_P(Batch, ResumeGoesOnWithTheHalvesThatMaxFailuresCutOff) {
  box.Script("work", "for k; do [ $k = 3 ] && exit 1; done; exit 0");
  box.Run({"run", "-", "--packets=1", "--isolate", "--max-failures=3", "--", "./work", "{keys}"},
          Joined(Numbers(1000)));
  for (int round = 0; round < 5; ++round) box.Run({"resume"});
  EXPECT_EQ(KeysIn(box, "failed"), Words{"3"});
  EXPECT_EQ(CountOf(box, "done"), 999);
}

TEST_P(Batch, ACallWhoseKeysAreAllDoneIsNoFailure) {
  box.Script("bill", "echo billed $1; exit 1");
  const Exit exit =
      box.Run(Words{"run", "-", "--max-failures=2"} + kReceipts + Words{"--", "./bill", "{}"},
              Joined(Numbers(10)));
  EXPECT_EQ(exit.code, 0) << exit;
}

TEST_P(Batch, AKeyThatIsSettledAsDoneStaysSoWithoutForce) {
  box.Run({"run", "-", "--packets=1", "-o", "out", "--", "false", "{keys}"}, "a\nb\n");
  EXPECT_EQ(box.Run({"settle", "--as=done", "--key=a"}).code, 0);
  EXPECT_EQ(box.Run({"settle", "--as=not-started", "--keys=-"}, "a\nb\n").code, 2);
  EXPECT_EQ(box.Run({"settle", "--as=skipped", "--packet=1"}).code, 0);
  EXPECT_EQ(KeysIn(box, "done"), Words{"a"});
  EXPECT_THAT(box.Run({"resume"}).err, HasSubstr("has no output of the 1 item settled as done"));
}

TEST_P(Batch, NothingStartsOnceMaxFailuresIsReached) {
  box.Script("work", "echo $1 >>ledger; [ $(wc -l <ledger) != 60 ]");
  box.Run({"run", "-", "-j1", "--max-failures", "1", "--", "./work", "{}"}, Joined(Numbers(200)));
  EXPECT_EQ(Lines(box.Read("ledger")).size(), 60);
  EXPECT_EQ(box.Run({"resume"}).code, 1);
  EXPECT_EQ(Lines(box.Read("ledger")).size(), 200);
}

}  // namespace
}  // namespace ballast::test
