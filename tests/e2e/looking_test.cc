// `results`, `log` and the groups of failures, from real processes.

#include <gmock/gmock.h>

#include <csignal>
#include <map>
#include <nlohmann/json.hpp>

#include "tests/support/ballast.h"

namespace ballast::test {
namespace {

using testing::HasSubstr;
using testing::Not;
using Objects = std::vector<nlohmann::json>;

Objects ObjectsOf(const Exit& exit) {
  EXPECT_EQ(exit.code, 0) << exit;
  Objects objects;
  for (const std::string& line : Lines(exit.out)) objects.push_back(nlohmann::json::parse(line));
  return objects;
}

std::map<std::string, nlohmann::json> ResultsByKey(const Sandbox& box, const Words& options = {}) {
  std::map<std::string, nlohmann::json> results;
  for (const auto& item : ObjectsOf(box.Run(Words{"results"} + options)))
    results[item["key"]] = item;
  return results;
}

nlohmann::json FailuresOf(const Sandbox& box) {
  return ObjectsOf(box.Run({"status", "1", "--json"})).at(0)["failures"];
}

size_t TimesIn(std::string_view text, std::string_view part) {
  size_t times = 0;
  for (size_t at = 0; (at = text.find(part, at)) != std::string::npos; at += part.size()) ++times;
  return times;
}

void WaitForOut(const Process& process, std::string_view text) {
  WaitUntil(text, [&] { return TimesIn(process.out(), text) > 0; });
}

constexpr std::string_view kAwaitGate = "until [ -e open ]; do sleep 0.02; done\n";

// Each test runs embedded, and on a broker with a worker.
class Looking : public testing::TestWithParam<bool> {
 protected:
  void SetUp() override {
    if (!GetParam()) return;
    fleet_.emplace(box);
    fleet_->AddWorker("a", {"--slots", "2"});
    box.environment = {"BALLAST_ACCESS=" + fleet_->client_access()};
  }

  Exit RunInOnePacket(const Words& words, int keys) const {
    return box.Run(Words{"run", "-", "--packets", "1"} + words, Joined(Numbers(keys)));
  }

  Sandbox box;

 private:
  std::optional<Fleet> fleet_;
};

INSTANTIATE_TEST_SUITE_P(, Looking, testing::Bool(),
                         [](const auto& test) { return test.param ? "Fleet" : "Embedded"; });

TEST_P(Looking, EachKeyHasItsOwnErrorOrOutput) {
  box.Script("work", R"(case $1 in 7|8) echo half; echo "no such customer $1" >&2; exit 7;; esac
                        echo "billed $1")");
  ASSERT_EQ(box.Run({"run", "-", "--retries", "1", "--", "./work", "{}"}, "1\n7\n8\n").code, 1);
  auto results = ResultsByKey(box);
  EXPECT_TRUE(results["1"]["worker"].is_string());
  for (auto& [key, item] : results) item.erase("worker");
  EXPECT_EQ(results["1"], R"({"key": "1", "state": "done", "attempts": 1, "exit": 0,
                              "error": null, "output": "billed 1\n"})"_json);
  EXPECT_EQ(results["7"], R"({"key": "7", "state": "failed", "attempts": 2, "exit": 7,
                              "error": "exit status 7\nno such customer 7"})"_json);
  EXPECT_EQ(ResultsByKey(box, {"--state", "failed"}).size(), 2);
  EXPECT_EQ(FailuresOf(box), R"([{"state": "failed", "count": 2, "keys": ["7", "8"],
                                  "message": "exit status 7\nno such customer <key>"}])"_json);
  for (const Words& verb : {Words{"status", "1"}, Words{"report"}}) {
    EXPECT_THAT(box.Run(verb).out, HasSubstr("  | no such customer <key>\n"));
  }

  const Objects log = ObjectsOf(box.Run({"log", "--key", "8", "--json"}));
  ASSERT_EQ(log.size(), 2);
  EXPECT_EQ(log[1]["attempt"], 2);
  EXPECT_EQ(log[1]["exit"], 7);
  EXPECT_EQ(log[1]["stderr"], "no such customer 8\n");
  EXPECT_EQ(log[1]["stdout"], "half\n");
  EXPECT_GT(log[1]["end"], log[1]["start"]);
  EXPECT_GT(log[1]["peak_bytes"], 0);
  EXPECT_EQ(ObjectsOf(box.Run({"log", "--state", "done", "--json"})).size(), 1);
  EXPECT_EQ(ObjectsOf(box.Run({"log", "--json"})).size(), 5);
  for (const char* verb : {"log", "results"}) {
    const Exit unknown = box.Run({verb, "--key", "1", "--key", "9"});
    EXPECT_EQ(unknown.code, 2);
    EXPECT_EQ(unknown.out, "");
  }
}

TEST_P(Looking, RunEndsWithTheObjectOfStatus) {
  const Exit run = box.Run({"run", "-", "--json", "--", "false", "{}"}, "a\n");
  EXPECT_EQ(nlohmann::json::parse(Lines(run.err).back())["failures"], FailuresOf(box));
  EXPECT_EQ(FailuresOf(box).size(), 1);
}

TEST_P(Looking, IsolatedKeysKeepTheirOwnCalls) {
  box.Script("work", R"(for key; do case $key in 2|7) echo "bad $key" >&2; exit 1;; esac; done)");
  const Exit run = RunInOnePacket({"--isolate", "--", "./work", "{keys}"}, 8);
  EXPECT_EQ(TimesIn(run.err, " failed on "), 2) << run;
  EXPECT_THAT(run.err, HasSubstr("exit status 1; key \"7\"\n  | bad 7\n"));
  auto results = ResultsByKey(box);
  EXPECT_EQ(results["2"]["error"], "exit status 1\nbad 2");
  EXPECT_EQ(results["7"]["error"], "exit status 1\nbad 7");
  EXPECT_EQ(results["7"]["attempts"], 1);
  EXPECT_EQ(results["3"]["error"], nullptr);

  const nlohmann::json calls = ObjectsOf(box.Run({"log", "--key", "7", "--json"})).at(0)["calls"];
  ASSERT_EQ(calls.size(), 4) << calls;  // Of 8, 4, 2 and 1 keys.
  EXPECT_EQ(calls[0]["halved"], true);
  EXPECT_EQ(calls[3]["halved"], false);
  EXPECT_EQ(TimesIn(box.Run({"log", "--key", "7"}).out, "bad 2"), 1);
}

TEST_P(Looking, ReceiptsTellFailedFromInDoubt) {
  box.Script("work", "echo ok 1; echo no 2; exit 5");
  const Exit run = RunInOnePacket(
      {"--done-line", "^ok (.*)", "--fail-line", "^no (.*)", "--", "./work", "{keys}"}, 4);
  EXPECT_THAT(run.err,
              HasSubstr("exit status 5; key \"2\"; in doubt: keys \"3\", \"4\"\n  \"2\": no 2\n"));
  EXPECT_EQ(ResultsByKey(box)["1"]["output"], "ok 1\n");
  EXPECT_EQ(FailuresOf(box), R"([
      {"state": "in_doubt", "count": 2, "message": "exit status 5", "keys": ["3", "4"]},
      {"state": "failed", "count": 1, "message": "no 2", "keys": ["2"]}])"_json);
}

TEST_P(Looking, BadExitAfterEveryReceiptGetsOneLine) {
  box.Script("work", "echo ok 1; echo ok 2; exit 5");
  const Exit run = RunInOnePacket({"--done-line", "^ok (.*)", "--", "./work", "{keys}"}, 2);
  EXPECT_EQ(run.code, 0);
  EXPECT_EQ(TimesIn(run.err, "packet 1: exit status 5, but the call's keys are all done\n"), 1);
  EXPECT_EQ(ResultsByKey(box)["2"]["exit"], 5);
}

TEST_P(Looking, CoprocessResultsKeepTheirLines) {
  box.Write("reply", R"({"packet": 1, "ok": true, "results": [)"
                     R"({"key": "3", "ok": true, "output": "three"},)"
                     R"({"key": "2", "ok": false, "error": "Traceback:\n  no 2"},)"
                     R"({"key": "1", "ok": true, "output": ""}]})"
                     "\n");
  box.Script("work", "while read -r line; do cat reply; done");
  ASSERT_EQ(RunInOnePacket({"--coprocess", "--", "./work"}, 3).code, 1);
  auto results = ResultsByKey(box);
  EXPECT_EQ(results["1"]["output"], "");
  EXPECT_EQ(results["3"]["output"], "three");
  EXPECT_EQ(results["2"]["error"], "Traceback:\n  no 2");
  EXPECT_EQ(results["2"]["exit"], nullptr);
  EXPECT_THAT(box.Run({"status", "1"}).out,
              HasSubstr("1 failed: \"2\"\n  | Traceback:\n  |   no 2\n"));
  EXPECT_THAT(box.Run({"report", "--html", "-"}).out, HasSubstr("Traceback:\n  no 2</pre>"));
  EXPECT_THAT(box.Run({"log", "--key", "2"}).out, HasSubstr("error of \"2\": Traceback:\n"));
}

TEST_P(Looking, RangeIsCutIntoStretchesOfOneState) {
  box.Script("work", "[ $1 -gt 4 ] || [ $2 -lt 4 ]");
  RunInOnePacket({"--key-order", "numeric", "--isolate", "--", "./work", "{from}", "{to}"}, 8);
  const auto stretch = [&](const std::string& key) {
    const nlohmann::json item = ResultsByKey(box, {"--key", key}).at(key);
    return Words{item["state"], item["from"], item["to"]};
  };
  EXPECT_EQ(stretch("2"), (Words{"done", "1", "3"}));
  EXPECT_EQ(stretch("4"), (Words{"failed", "4", "4"}));
  EXPECT_EQ(stretch("8"), (Words{"done", "5", "8"}));
}

TEST_P(Looking, BigStderrKeepsBothEnds) {
  box.Script("work", "seq 100000 >&2; [ $1 = good ]");
  const Exit run = box.Run({"run", "-", "--", "./work", "{}"}, "good\nbad\n");
  EXPECT_THAT(run.err, HasSubstr("  | [584,799 earlier bytes of stderr left out]\n"));
  EXPECT_EQ(TimesIn(run.err, "[584,799 earlier bytes of stderr left out]\n"), 2);
  EXPECT_EQ(ResultsByKey(box)["bad"]["error"], "exit status 1\n99996\n99997\n99998\n99999\n100000");
  const std::string log = box.Run({"log", "--key", "bad"}).out;
  for (const char* part :
       {"stderr:\n  | 1\n  | 2\n", "  | [523,359 bytes left out]\n", "| 100000\n"}) {
    EXPECT_EQ(TimesIn(log, part), 1) << part;
  }
}

TEST_P(Looking, BigOutputsComeWhole) {
  // The odd byte puts a character across the end of the first piece.
  box.Script("work", R"([ $1 != 3 ] && printf $1 && yes é | head -n 600000 | tr -d '\n')");
  RunInOnePacket({"--bulk", "1", "--", "./work", "{keys}"}, 3);
  std::string accents;
  for (int count = 0; count < 600'000; ++count) accents += "é";
  auto results = ResultsByKey(box);
  EXPECT_TRUE(results["1"]["output"] == "1" + accents);
  EXPECT_TRUE(results["2"]["output"] == "2" + accents);
  EXPECT_FALSE(results["3"].contains("output"));
}

TEST_P(Looking, UsersBytesStayText) {
  const std::string key = "<i>\x1b[2J\u009b";
  box.Script("work", R"(echo "$1"; printf '%s\r\377\n' "$1" >&2; exit 1)");
  box.Run({"run", "-", "--", "./work", "{}"}, key + "\n");
  EXPECT_EQ(ResultsByKey(box)[key]["error"], "exit status 1\n" + key + "\r\ufffd");
  for (const Words& verb : {Words{"log"}, Words{"status", "1"}}) {
    const std::string text = box.Run(verb).out;
    EXPECT_THAT(text, HasSubstr(R"(<i>\x1b[2J\xc2\x9b\x0d\xff)"));
    EXPECT_EQ(text.find_first_of("\x1b\x9b\r\xff"), std::string::npos);
  }
  EXPECT_THAT(box.Run({"report", "--html", "-"}).out, Not(HasSubstr("<i>")));
}

TEST_P(Looking, SettlementsShowWithTheirNote) {
  const Exit run = RunInOnePacket({"--", "false", "{keys}"}, 3);
  EXPECT_THAT(run.err, HasSubstr("packet 1 ended in doubt on "));
  ASSERT_EQ(box.Run({"settle", "1", "--as", "skipped", "--key", "2", "--note", "gone"}).code, 0);
  auto results = ResultsByKey(box);
  EXPECT_EQ(results["2"]["state"], "skipped");
  EXPECT_EQ(results["2"]["note"], "gone");
  EXPECT_FALSE(results["1"].contains("note"));
  EXPECT_THAT(
      box.Run({"log", "--key", "2"}).out,
      testing::ContainsRegex("settled as skipped from .* at .*\n  key \"2\"\n  note: gone"));
  EXPECT_THAT(box.Run({"log", "--key", "1"}).out, Not(HasSubstr("settled")));
  EXPECT_EQ(ObjectsOf(box.Run({"status", "1", "--json"})).at(0)["counts"]["skipped"], 1);
  EXPECT_EQ(FailuresOf(box)[0]["count"], 2);
}

TEST_P(Looking, FollowShowsEachByteOnce) {
  box.Script("work", "echo early-out; printf early-err >&2; echo >>started\n" +
                         std::string(kAwaitGate) + "echo late-out; echo late-err >&2; exit 4");
  Process run = box.Start({"run", "-", "--", "./work", "{}"}, "a\n");
  box.WaitForStarts(1);
  Process log = box.Start({"log", "--follow"});
  WaitForOut(log, "packet 1 stdout| early-out\n");
  WaitForOut(log, "packet 1 stderr| early-err");
  box.OpenGate();
  const Exit exit = log.Wait();
  EXPECT_EQ(exit.code, 0) << exit;
  for (const char* part :
       {": running\n", "early-out", "early-err", "late-out", "late-err", ": failed, exit 4\n"}) {
    EXPECT_EQ(TimesIn(exit.out, part), 1) << part << exit;
  }
  EXPECT_EQ(box.Run({"log", "--follow"}).out, box.Run({"log"}).out);
}

TEST_P(Looking, FailedCallIsToldWhileItsAttemptRuns) {
  box.Script("work", "[ $1 = 1 ] && echo why >&2 && exit 3\n" + std::string(kAwaitGate));
  Process run =
      box.Start({"run", "-", "--packets", "1", "--bulk", "1", "--", "./work", "{keys}"}, "1\n2\n");
  run.WaitForErr("exit status 3; key \"1\"\n  | why\n");
  auto results = ResultsByKey(box);
  EXPECT_THAT(run.err(), HasSubstr("failed on " + results["1"]["worker"].get<std::string>()));
  EXPECT_EQ(results["2"]["attempts"], 0);
  EXPECT_EQ(FailuresOf(box)[0]["message"], "exit status 3\nwhy");
  EXPECT_THAT(box.Run({"log"}).out, HasSubstr("no verdict yet: key \"2\""));
  box.OpenGate();
  EXPECT_EQ(TimesIn(run.Wait().err, "failed on "), 1);
}

TEST(LookingAtLoss, OnlyWhatWasClaimedHasAnAttempt) {
  Sandbox box;
  Fleet fleet(box, {"--lease", "1s"});
  box.environment = {"BALLAST_ACCESS=" + fleet.client_access()};
  const Process& worker = fleet.AddWorker("w");
  box.Script("work", "echo $1; [ $1 = 1 ] && exit; echo >>started\n" + std::string(kAwaitGate));
  Process run = box.Start({"run", "-", "--packets", "1", "--bulk", "1", "--", "./work", "{keys}"},
                          Joined(Numbers(50)));
  box.WaitForStarts(1);
  WaitUntil("key 1 is done", [&] { return ResultsByKey(box)["1"]["state"] == "done"; });
  worker.Signal(SIGKILL);
  run.WaitForErr("worker w was lost with 1 packet: what it may have been running is in doubt");
  auto results = ResultsByKey(box);
  EXPECT_EQ(results["1"]["output"], "1\n");
  EXPECT_EQ(results["2"], R"({"key": "2", "state": "in_doubt", "attempts": 1, "worker": "w",
                              "exit": null, "error": "worker w was lost"})"_json);
  EXPECT_EQ(results["50"], R"({"key": "50", "state": "not_started", "attempts": 0, "worker": null,
                               "exit": null, "error": null})"_json);
  EXPECT_THAT(box.Run({"log", "--state", "in-doubt"}).out, HasSubstr("attempt 1, on w: lost\n"));
}

TEST(LookingAtLoss, FollowEndsWhenTheRunsProcessIsKilled) {
  const Sandbox box;
  const Process run = box.Start({"run", "-", "--", box.GatedProgram(), "{}"}, "a\n");
  box.WaitForStarts(1);
  Process log = box.Start({"log", "--follow"});
  WaitForOut(log, ": running\n");
  run.Signal(SIGKILL);
  const Exit exit = log.Wait();
  EXPECT_EQ(exit.code, 0) << exit;
  EXPECT_THAT(exit.out, HasSubstr(": lost\n"));
}

TEST(LookingAtOldJournals, ErrorsComeFromTheAttempt) {
  const Sandbox box;
  box.Write("dump", ReadFile(SourceFolder() / "tests/e2e/journals/format1.sql"));
  ASSERT_EQ(box.Shell("mkdir -p state/runs/1 && sqlite3 state/runs/1/journal.db <dump").code, 0);
  EXPECT_EQ(ResultsByKey(box)["80000"]["exit"], 1);
  EXPECT_EQ(FailuresOf(box)[0]["message"], "exit status 1");
  EXPECT_THAT(box.Run({"log", "--key", "80000"}).out, HasSubstr("error: exit status 1\n"));
}

TEST(LookingAtChains, PlainStepHasOneItemAndTheChainIsRefused) {
  const Sandbox box;
  box.Write("chain.toml", "[step.one]\ncommand = ['sh', '-c', 'echo why >&2; exit 6']\n");
  const Exit run = box.Run({"run", "chain.toml"});
  ASSERT_THAT(run.err, HasSubstr(": exit status 6\n  | why\n"));
  const nlohmann::json item = ObjectsOf(box.Run({"results", "2"})).at(0);
  EXPECT_EQ(item["key"], nullptr);
  EXPECT_EQ(item["error"], "exit status 6\nwhy");
  for (const char* verb : {"log", "results"}) {
    EXPECT_THAT(box.Run({verb, "1"}).err, HasSubstr("is a chain"));
  }
}

}  // namespace
}  // namespace ballast::test
