// ballast as a container's first process, and with what an odd parent hands down.

#include <gmock/gmock.h>

#include "tests/support/ballast.h"

namespace ballast::test {
namespace {

using testing::HasSubstr;

class InNamespace : public testing::Test {
 protected:
  void SetUp() override {
    if (box.Shell(Isolated("true")).code != 0) GTEST_SKIP() << "namespaces are not allowed here";
  }
  // The command is process 1, and its session has the number 0, as its leader is outside.
  static std::string Isolated(const std::string& command) {
    return "unshare --map-root-user --pid --fork --kill-child --mount-proc " + command;
  }

  const Sandbox box;
};

TEST_F(InNamespace, ADaemonIsNotAwaited) {
  box.Script("work", "setsid sh -c 'while :; do echo; done >/dev/null' & cat");
  const Exit exit = box.Shell("echo a | " + Isolated("ballast run - --timeout 10s -- ./work"));
  EXPECT_EQ(exit.code, 0) << exit;
  EXPECT_EQ(exit.out, "a\n");
}

TEST_F(InNamespace, OrphansAreBuriedAndTheExitCodeIsPassedOn) {
  box.Script("work", "pid=$(true & echo $!); while [ -e /proc/$pid ]; do sleep 0.01; done; exit 1");
  const Exit exit = box.Shell("echo a | " + Isolated("ballast run - --timeout 10s -- ./work"));
  EXPECT_EQ(exit.code, 1) << exit;
}

TEST_F(InNamespace, SigtermToTheFirstProcessEndsTheReadingOfASource) {
  box.Script("select", "kill -TERM 1; sleep 600");
  EXPECT_EQ(box.Shell(Isolated("ballast run --select ./select -- echo {}")).code, 143);
}

TEST_F(InNamespace, SigtermToTheFirstProcessCountsOnce) {
  box.Script("work", "kill -TERM 1; until grep -qs finish log; do sleep 0.01; done; echo $1");
  const Exit exit = box.Shell("seq 2 | " + Isolated("ballast run - -j1 -- ./work {} 2>log"));
  EXPECT_EQ(exit.code, 143) << box.Read("log");
  EXPECT_EQ(exit.out, "1\n");
}

TEST_F(InNamespace, TheFirstProcessSharesNoGroupWithTheRun) {
  box.Script("work", "cut -d' ' -f5 /proc/1/stat /proc/$PPID/stat | sort -u | wc -l");
  for (const std::string leader : {"", "setsid "}) {
    EXPECT_EQ(box.Shell("echo a | " + Isolated(leader + "ballast run - -- ./work {}")).out, "2\n");
  }
}

TEST_F(InNamespace, AnOutputFileThatIsMountedIsRefusedBeforeAnythingRuns) {
  box.Write("out", "old");
  box.Script("job", "mount --bind out out; echo a | ballast run - -o out -- touch ran");
  const Exit exit = box.Shell(Isolated("./job"));
  EXPECT_EQ(exit.code, 2) << exit;
  EXPECT_THAT(exit.err, HasSubstr("mount its folder"));
  EXPECT_FALSE(box.Has("ran"));
}

TEST(Surroundings, AChainGoesOnThoughSigchldWasIgnored) {
  const Sandbox box;
  box.Write("chain.toml",
            "[step.a]\ncommand=['echo','a']\n[step.b]\nafter=['a']\ncommand=['echo','b']\n");
  const Exit exit = box.Shell("env --ignore-signal=CHLD ballast run chain.toml");
  EXPECT_EQ(exit.code, 0) << exit;
  EXPECT_EQ(exit.out, "a\nb\n");
}

TEST(Surroundings, ALimitOnFileSizeIsNoDeath) {
  const Sandbox box;
  const std::string limited = "echo a | prlimit --fsize=2000000 ballast run - -- ";
  EXPECT_EQ(box.Shell(limited + "cat").out, "a\n");
  const Exit exit = box.Shell(limited + "head -c 3000000 /dev/zero");
  EXPECT_EQ(exit.code, 3) << exit;
  EXPECT_THAT(exit.err, HasSubstr("File too large"));
}

TEST(Surroundings, OutputThroughDevStdoutDoesNotReplaceTheFileBehindIt) {
  const Sandbox box;
  box.Write("log", "old\n");
  const Exit exit =
      box.Shell("ln -s /dev/stdout link; echo a | ballast run - -o link -- cat >>log");
  EXPECT_EQ(exit.code, 2) << exit;
  EXPECT_EQ(box.Read("log"), "old\n");
}

TEST(Surroundings, AWorkingFolderThatIsGoneIsNamed) {
  const Sandbox box;
  const Exit exit = box.Shell("mkdir gone; cd gone; rmdir ../gone; echo a | ballast run - -- cat");
  EXPECT_EQ(exit.code, 2) << exit;
  EXPECT_THAT(exit.err, HasSubstr("--workdir"));
}

}  // namespace
}  // namespace ballast::test
