// What earlier releases stored, as dumps in journals/.

#include <gmock/gmock.h>

#include "tests/support/ballast.h"

namespace ballast::test {
namespace {

std::string FormatOfFirstRun(const Sandbox& box) {
  return box.Shell("sqlite3 state/runs/1/journal.db 'pragma user_version'").out;
}

TEST(JournalFormat, ARunOfFormat1IsReadAsItIsAndMigratedOnResume) {
  const Sandbox box;
  box.Write("dump", ReadFile(SourceFolder() / "tests/e2e/journals/format1.sql"));
  ASSERT_EQ(box.Shell("mkdir -p state/runs/1 && sqlite3 state/runs/1/journal.db <dump").code, 0);

  EXPECT_EQ(box.Run({"output", "old"}).out, std::string(70'003, '\0'));
  EXPECT_EQ(box.Run({"keys", "--state", "failed"}).out, "80000\n");
  EXPECT_THAT(box.Run({"report"}).out, testing::HasSubstr("exit status 1"));
  EXPECT_EQ(FormatOfFirstRun(box), "1\n");

  EXPECT_EQ(box.Run({"resume", "1", "--retry", "failed", "--detach"}).code, 0);
  WaitUntil("the run is done",
            [&] { return box.Run({"keys", "--state", "done"}).out.size() == 14; });
  EXPECT_EQ(box.Run({"output"}).out, std::string(150'003, '\0'));
  WaitUntil("the run is pruned", [&] {
    return box.Run({"prune", "--unfinished", "--json"}).out == "{\"pruned\": [1]}\n";
  });
}

// A broker on the folder that journals/format2.sql describes.
class JournalOfFormat2 : public testing::Test {
 protected:
  void SetUp() override {
    box.Write("dump", ReadFile(SourceFolder() / "tests/e2e/journals/format2.sql"));
    ASSERT_EQ(box.Shell("mkdir -m 700 broker && sqlite3 broker/journal.db <dump").code, 0);
    box.Write(kPieceFile, Joined(Numbers(200'000)));
    box.Script("work", "echo $1 | tee -a started");
    fleet.emplace(box);
    fleet->AddWorker("new");
  }

  static constexpr std::string_view kPieceFile = "broker/output-263c06af60f1b7b2-2";
  Sandbox box;
  std::optional<Fleet> fleet;
};

TEST_F(JournalOfFormat2, GivesALargeOutputUntilItIsPruned) {
  const Exit exit = fleet->Run({"output", "large"});
  EXPECT_TRUE(exit.out == Joined(Numbers(200'000) + Numbers(3))) << exit;
  EXPECT_EQ(fleet->Run({"prune", "--json"}).out, "{\"pruned\": [2]}\n");
  EXPECT_FALSE(box.Has(kPieceFile));
}

TEST_F(JournalOfFormat2, RemembersTheKeyOfAPrunedRun) {
  for (const std::string day : {"monday", "tuesday"}) {
    const Words run = {"run", "-", "--name", "nightly", "--once", day, "--", "./work", "{}"};
    EXPECT_EQ(fleet->Run(run, day).code, 0);
  }
  EXPECT_EQ(box.Read("started"), "tuesday\n");
  EXPECT_THAT(fleet->Run({"status", "nightly"}).out, testing::StartsWith("run 4 "));
}

TEST_F(JournalOfFormat2, ResumesAHalfDoneRunAndRepeatsNothingUnasked) {
  EXPECT_EQ(fleet->Run({"keys", "half", "--state", "failed"}).out, "b\n");
  EXPECT_EQ(fleet->Run({"keys", "half", "--state", "in-doubt"}).out, "c\n");
  EXPECT_THAT(fleet->Run({"report", "half"}).out, testing::HasSubstr("exit status 7"));
  EXPECT_EQ(fleet->Run({"resume", "half"}).code, 3);
  EXPECT_EQ(box.Read("started"), "d\n");
  EXPECT_EQ(fleet->Run({"resume", "half", "--retry", "failed,in-doubt"}).code, 0);
  EXPECT_EQ(Sorted(Lines(box.Read("started"))), (Words{"b", "c", "d"}));
  EXPECT_EQ(Sorted(Lines(fleet->Run({"output", "half"}).out)), (Words{"a", "b", "c", "d"}));
}

TEST(JournalFormat, PruneLeavesOtherFilesInTheBrokersFolderAlone) {
  const Sandbox box;
  Fleet fleet(box);
  fleet.AddWorker("a");
  box.Write("broker/output-1", "mine");
  fleet.Run({"run", "-", "--ignore-input", "--", "head", "-c", "100000", "/dev/zero"}, "a\n");
  EXPECT_EQ(box.Shell("ls broker | grep -c output").out, "2\n");
  EXPECT_EQ(fleet.Run({"prune"}).code, 0);
  EXPECT_EQ(box.Shell("cat broker/output*").out, "mine");
}

TEST(JournalFormat, AReaderKeepsOutputThatTheRunDropsMeanwhile) {
  const Sandbox box;
  box.Script("program",
             "[ $1 = 1 ] && exec head -c 20000000 /dev/zero; exec " + box.GatedProgram() + " 2");
  Process run = box.Start({"run", "-", "-j1", "-o", "out", "--", "./program", "{}"}, "1\n2\n");
  box.WaitForStarts(1);
  Process reader = box.StartShell(
      "ballast output | { head -c 1 >reading; until [ -e ended ]; do sleep 0.02; done; wc -c; }");
  WaitUntil("the reader reads", [&] { return !box.Read("reading").empty(); });
  box.OpenGate();
  EXPECT_EQ(run.Wait().code, 0);
  box.Write("ended", "");
  EXPECT_EQ(reader.Wait().out, "19999999\n");
}

TEST(JournalFormat, DamagedOutputIsRefused) {
  const Sandbox box;
  EXPECT_EQ(
      box.Shell("echo a | ballast run - --ignore-input -- head -c 100000 /dev/zero >/dev/full")
          .code,
      3);
  EXPECT_EQ(FormatOfFirstRun(box), "3\n");
  ASSERT_EQ(box.Shell("printf x 1<>$(echo state/runs/1/output-*)").code, 0);
  const Exit exit = box.Run({"output"});
  EXPECT_NE(exit.code, 0);
  EXPECT_THAT(exit.err, testing::HasSubstr("is damaged"));
}

}  // namespace
}  // namespace ballast::test
