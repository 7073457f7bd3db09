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

  // Detached, so that the output is kept.
  EXPECT_EQ(box.Run({"resume", "--retry", "failed", "--detach"}).code, 0);
  WaitUntil("the run is done",
            [&] { return box.Run({"keys", "--state", "done"}).out.size() == 14; });
  EXPECT_EQ(box.Run({"output"}).out, std::string(150'003, '\0'));
  WaitUntil("the run is pruned", [&] {
    return box.Run({"prune", "--unfinished", "--json"}).out == "{\"pruned\": [1]}\n";
  });
}

TEST(JournalFormat, PruneLeavesOtherFilesInTheBrokersFolderAlone) {
  const Sandbox box;
  Fleet fleet(box);
  fleet.AddWorker("a");
  box.Write("broker/output-1", "mine");
  fleet.Run({"run", "-", "--", "head", "-c", "100000", "/dev/zero"}, "a\n");
  EXPECT_EQ(box.Shell("ls broker | grep -c output").out, "2\n");
  EXPECT_EQ(fleet.Run({"prune"}).code, 0);
  EXPECT_EQ(box.Shell("cat broker/output*").out, "mine");
}

TEST(JournalFormat, AReaderKeepsOutputThatTheRunDropsMeanwhile) {
  const Sandbox box;
  box.Script("program",
             "[ $1 = 1 ] && exec head -c 3000000 /dev/zero; exec " + box.GatedProgram() + " 2");
  Process run = box.Start({"run", "-", "-j1", "-o", "out", "--", "./program", "{}"}, "1\n2\n");
  box.WaitForStarts(1);
  Process reader = box.StartShell(
      "ballast output | { head -c 1 >reading; until [ -e ended ]; do sleep 0.02; done; wc -c; }");
  WaitUntil("the reader reads", [&] { return !box.Read("reading").empty(); });
  box.OpenGate();
  EXPECT_EQ(run.Wait().code, 0);
  box.Write("ended", "");
  EXPECT_EQ(reader.Wait().out, "2999999\n");
}

TEST(JournalFormat, DamagedOutputIsRefused) {
  const Sandbox box;
  EXPECT_EQ(box.Shell("echo a | ballast run - -- head -c 100000 /dev/zero >/dev/full").code, 3);
  EXPECT_EQ(FormatOfFirstRun(box), "2\n");
  ASSERT_EQ(box.Shell("printf x 1<>$(echo state/runs/1/output-*)").code, 0);
  const Exit exit = box.Run({"output"});
  EXPECT_NE(exit.code, 0);
  EXPECT_THAT(exit.err, testing::HasSubstr("is damaged"));
}

}  // namespace
}  // namespace ballast::test
