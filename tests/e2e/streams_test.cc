// A standard output or standard error that has no room, for now or for good.

#include <gmock/gmock.h>

#include "tests/support/ballast.h"

namespace ballast::test {
namespace {

using testing::HasSubstr;

// `full STREAM COMMAND...` gives the command a full pipe that does not block as that stream. It is
// slow to start reading, and prints what came.
constexpr std::string_view kFullPipe = R"(
import contextlib, os, subprocess, sys
reading, writing = os.pipe()
os.set_blocking(writing, False)
filled = os.write(writing, bytes(1 << 20))
child = subprocess.Popen(sys.argv[2:], **{sys.argv[1]: writing})
os.close(writing)
with contextlib.suppress(subprocess.TimeoutExpired): child.wait(0.2)
sys.stdout.buffer.write(os.fdopen(reading, "rb").read()[filled:])
sys.exit(child.wait())
)";

class Streams : public testing::Test {
 protected:
  Streams() {
    box.Write("full", kFullPipe);
    box.Write("keys", "a\nb\n");
    box.Write("chain.toml", "step.a = {command = 'true'}");
    box.Shell("ballast run keys -j1 -- echo {} >/dev/full; ballast run chain.toml");
  }

  Sandbox box;
  const Words printing = {"status",
                          "status --json",
                          "status 1",
                          "status 1 --json",
                          "status 2",
                          "status 2 --json",
                          "keys 1 --state done",
                          "report 1",
                          "report 1 --json",
                          "output 1",
                          "plan keys",
                          "plan keys --json",
                          "load --worker a=1",
                          "load --worker a=1 --json",
                          "prune --older-than 7d --json",
                          "help --format markdown",
                          "--version",
                          "run --help"};
};

TEST_F(Streams, EveryVerbWaitsForAFullPipeThatDoesNotBlock) {
  for (const std::string& verb : printing) {
    const Exit exit = box.Shell("python3 full stdout ballast " + verb);
    EXPECT_EQ(exit.code, 0) << verb << ": " << exit;
    EXPECT_EQ(exit.out, box.Shell("ballast " + verb).out) << verb;
  }
}

TEST_F(Streams, MessagesWaitForAFullPipeThatDoesNotBlock) {
  const Exit exit =
      box.Shell("python3 full stderr ballast run keys -- sh -c 'echo why >&2; false'");
  EXPECT_EQ(exit.code, 1) << exit;
  EXPECT_THAT(exit.out, HasSubstr("why"));
  EXPECT_THAT(exit.out, HasSubstr("--retry failed"));
}

TEST_F(Streams, EveryVerbNoticesAFullDisk) {
  for (const std::string& verb : printing) {
    const Exit exit = box.Shell("ballast " + verb + " >/dev/full");
    EXPECT_NE(exit.code, 0) << verb;
    EXPECT_THAT(exit.err, HasSubstr("No space left")) << verb;
  }
}

TEST(DetachedRun, WhoseIdCannotBePrintedGoesOnAndIsUnfinished) {
  const Sandbox box;
  Fleet fleet(box);
  fleet.AddWorker("w");
  for (const std::string& place : Words{"", "--access " + fleet.client_access()}) {
    const Exit exit = box.Shell("echo a | ballast run - --detach " + place + " -- cat >/dev/full");
    EXPECT_EQ(exit.code, 3) << exit;
    EXPECT_THAT(exit.err, HasSubstr("No space left on device; run 1 goes on"));
    WaitUntil("the run is done", [&] { return box.Shell("ballast output " + place).out == "a\n"; });
  }
}

}  // namespace
}  // namespace ballast::test
