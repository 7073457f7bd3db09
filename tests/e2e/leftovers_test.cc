// What becomes of a program's children, and of a run whose terminal or reader misbehaves.

#include <fcntl.h>
#include <gmock/gmock.h>
#include <poll.h>
#include <sys/stat.h>

#include <csignal>
#include <fstream>

#include "tests/support/ballast.h"
#include "tests/support/http_target.h"

namespace ballast::test {
namespace {

using testing::HasSubstr;

// `after PID COMMAND...` runs the command a good while after that process has ended.
void WriteAfterScript(const Sandbox& box) {
  box.Script("after",
             "while grep -qs ') [^Z]' /proc/$1/stat; do sleep 0.02; done\n"
             "sleep 0.8; shift; exec \"$@\"");
}

// `stay` adds its number to the file `started`, and runs for as long as the sandbox exists.
void WriteStayScript(const Sandbox& box) {
  box.Script("stay", "echo $$ >>started; while [ -e stay ]; do sleep 0.05; done");
}

// Its processes leave the group, the session, their parent and their environment.
std::string ScatteringProgram(const Sandbox& box) {
  WriteStayScript(box);
  return box.Script("scatter",
                    "(timeout 600 ./stay >/dev/null 2>&1 &)\n"
                    "(env -i setsid sh -c \"trap '' TERM; exec ./stay\" >/dev/null 2>&1 &)\n"
                    "timeout 600 ./stay; true");
}

void ExpectAllStartedEnd(const Sandbox& box) {
  for (const std::string& pid : Lines(box.Read("started"))) {
    WaitUntil("process " + pid + " is gone", [&] { return !IsAlive(std::stoi(pid)); });
  }
}

// Returns once the process has taken the signal, so that the next does not merge with it.
void Deliver(const Process& process, int signal) {
  process.Signal(signal);
  WaitUntil("the signal is taken", [&] {
    std::ifstream status("/proc/" + std::to_string(process.pid()) + "/status");
    std::string word;
    while (status >> word && word != "ShdPnd:") continue;
    return !IsAlive(process.pid()) || !(status >> word) || std::stoull(word, nullptr, 16) == 0;
  });
}

void HangUpAndLogOut(const Process& process) {
  for (const int signal : {SIGHUP, SIGHUP, SIGTERM, SIGHUP, SIGHUP}) Deliver(process, signal);
}

// The reading end of a new FIFO. Nothing reads it unless the test does.
Descriptor MakeFifo(const std::string& path) {
  EXPECT_EQ(mkfifo(path.c_str(), 0600), 0);
  return OpenFile(path, O_RDONLY | O_NONBLOCK);
}

void WaitUntilFull(const std::string& fifo) {
  const Descriptor writer = OpenFile(fifo, O_WRONLY | O_NONBLOCK);
  WaitUntil("the pipe is full", [&] {
    pollfd item{writer.get(), POLLOUT, 0};
    return poll(&item, 1, 0) == 0;
  });
}

TEST(Leftovers, OutputThatAChildWritesAfterTheExitCounts) {
  const Sandbox box;
  WriteAfterScript(box);
  const Exit exit =
      box.Run({"run", "-", "--", "bash", "-c", "exec > >(./after $$ sort); cat"}, "payload\n");
  EXPECT_EQ(exit.code, 0) << exit;
  EXPECT_EQ(exit.out, "payload\n");
}

TEST(Leftovers, AChildThatHoldsNoPipeFinishesBeforeTheItemIsDone) {
  const Sandbox box;
  WriteAfterScript(box);
  const Exit exit = box.Run(
      {"run", "-", "--", "bash", "-c", "exec >/dev/null 2>&1; tee >(./after $$ cat >f)"}, "a\n");
  EXPECT_EQ(exit.code, 0) << exit;
  EXPECT_EQ(box.Read("f"), "a\n");
}

TEST(Leftovers, ADaemonIsNeitherAwaitedNorKilled) {
  for (const char* script : {"setsid ./stay >/dev/null & cat", "setsid ./stay & cat"}) {
    const Sandbox box;
    WriteStayScript(box);
    const Exit exit = box.Run({"run", "-", "--", "sh", "-c", script}, "a\n");
    EXPECT_EQ(exit.code, 0) << exit;
    EXPECT_EQ(exit.out, "a\n");
    box.WaitForStarts(1);
    EXPECT_TRUE(IsAlive(std::stoi(box.Read("started"))));
  }
}

TEST(Leftovers, AChildThatOnlySleepsIsAwaitedLikeAnyOther) {
  const Sandbox box;
  const Exit exit =
      box.Run({"run", "-", "--", box.Script("work", "(sleep 2.5; echo $1) &"), "{}"}, "a\n");
  EXPECT_EQ(exit.code, 0) << exit;
  EXPECT_EQ(exit.out, "a\n");
}

TEST(Leftovers, CanBeKilledAtOnceSoThatTheExitStands) {
  for (const int code : {0, 1}) {
    const Sandbox box;
    box.Script("work",
               "sleep 600 & echo $! >>started; timeout 600 sleep 600 & echo $! >>started; echo "
               "out; exit $1");
    const Exit exit =
        box.Run({"run", "-", "--leftovers", "kill", "--", "./work", "{}"}, std::to_string(code));
    EXPECT_EQ(exit.code, code) << exit;
    EXPECT_EQ(exit.out, code == 0 ? "out\n" : "");
    ExpectAllStartedEnd(box);
  }
}

TEST(Leftovers, AChildWhoseReplyNeverComesLeavesTheItemInDoubt) {
  const Sandbox box;
  const HttpTarget target([](const HttpRequest&) { return HttpAnswer{HttpAnswer::kSilence}; });
  const Exit exit = box.Run(
      {"run", "-", "--timeout", "3s", "--", "sh", "-c", "curl -s -d x " + target.url() + " &"},
      "a\n");
  EXPECT_EQ(exit.code, 3) << exit;
  EXPECT_EQ(box.Run({"keys", "--state", "in-doubt"}).out, "a\n");
}

TEST(Leftovers, AChildThatOutlastsTheTimeoutLeavesTheItemInDoubt) {
  for (const char* script : {"echo | ./stay >/dev/null 2>&1 & cat", "echo | ./stay & cat"}) {
    const Sandbox box;
    WriteStayScript(box);
    const Exit exit = box.Run({"run", "-", "--timeout", "1s", "--", "sh", "-c", script}, "a\n");
    EXPECT_EQ(exit.code, 3) << exit;
    EXPECT_EQ(exit.out, "");
    ExpectAllStartedEnd(box);
  }
}

TEST(Leftovers, AProgramThatFailedIsInDoubtIfItsChildHadToBeKilled) {
  const Sandbox box;
  WriteStayScript(box);
  const Exit exit = box.Run({"run", "-", "--", "sh", "-c",
                             "timeout 600 ./stay & until [ -s started ]; do :; done; exit 4"},
                            "a\n");
  EXPECT_EQ(exit.code, 3) << exit;
  EXPECT_THAT(exit.err, HasSubstr("exit status 4, and a process that it left behind"));
  ExpectAllStartedEnd(box);
}

TEST(Leftovers, NoneSurvivesATimeout) {
  const Sandbox box;
  const Exit exit = box.Run({"run", "-", "--timeout", "1s", "--", ScatteringProgram(box)}, "a\n");
  EXPECT_EQ(exit.code, 3) << exit;
  ExpectAllStartedEnd(box);
}

TEST(Leftovers, NoneSurvivesAKilledWorker) {
  const Sandbox box;
  const Process run = box.Start({"run", "-", "--", ScatteringProgram(box)}, "a\n");
  box.WaitForStarts(3);
  run.Signal(SIGKILL);
  ExpectAllStartedEnd(box);
}

TEST(Leftovers, CancelKillsThoseOfItsRunAndNoOthers) {
  const Sandbox box;
  const Sandbox other;
  Fleet fleet(box);
  fleet.AddWorker("w", {"--slots", "2"});
  Process run = fleet.Start({"run", "-", "--", ScatteringProgram(box)}, "a\n");
  box.WaitForStarts(3);
  const Process bystander =
      fleet.Start({"run", "-", "--workdir", other.path(), "--", ScatteringProgram(other)}, "a\n");
  other.WaitForStarts(3);
  fleet.Run({"cancel", "1"});
  EXPECT_EQ(run.Wait().code, 3);
  ExpectAllStartedEnd(box);
  for (const std::string& pid : Lines(other.Read("started"))) EXPECT_TRUE(IsAlive(std::stoi(pid)));
}

TEST(HangUp, LetsTheRunningPacketsOfARunFinish) {
  const Sandbox box;
  Process run = box.Start({"run", "-", "-j1", "--", box.GatedProgram(), "{}"}, "1\n2\n");
  box.WaitForStarts(1);
  HangUpAndLogOut(run);
  run.WaitForErr("letting running packets finish");
  box.OpenGate();
  const Exit exit = run.Wait();
  EXPECT_EQ(exit.code, 143) << exit;
  EXPECT_EQ(exit.out, "1\n");
}

TEST(HangUp, DrainsAWorkerWhoseLogHasNoReaderLeft) {
  const Sandbox box;
  const Fleet fleet(box);
  Descriptor log = MakeFifo(box / "log");
  Process worker =
      box.StartShell("exec ballast worker --access " + fleet.worker_access() + " 2>log");
  Process run = fleet.Start({"run", "-", "--", box.GatedProgram(), "{}"}, "1\n");
  box.WaitForStarts(1);
  log.Close();
  HangUpAndLogOut(worker);
  box.OpenGate();
  ASSERT_EQ(worker.Wait().code, 0);
  EXPECT_EQ(run.Wait().out, "1\n");
}

TEST(Reader, OfANonBlockingPipeMayBeSlow) {
  const Sandbox box;
  const Descriptor held = MakeFifo(box / "pipe");
  Process run = box.StartShell(
      "exec >pipe; python3 -c 'import os; os.set_blocking(1, False)';"
      "echo 3000000 | ballast run - -- head -c {} /dev/zero");
  WaitUntilFull(box / "pipe");
  EXPECT_EQ(box.Shell("head -c 3000000 pipe | wc -c").out, "3000000\n");
  EXPECT_EQ(run.Wait().code, 0);
}

TEST(Reader, ThatStallsIsCutOffByTheSecondInterrupt) {
  for (const std::string redirection : {">pipe", ">pipe 2>&1"}) {
    const Sandbox box;
    const Descriptor held = MakeFifo(box / "pipe");
    box.Write("keys", "a\nb\n");
    box.Script("work", "[ $1 = a ] && exec head -c 1000000 /dev/zero; exec " + box.GatedProgram());
    Process run = box.StartShell("exec ballast run keys -j2 -- ./work {} " + redirection);
    box.WaitForStarts(1);
    WaitUntilFull(box / "pipe");
    Deliver(run, SIGINT);
    Deliver(run, SIGINT);
    const Exit exit = run.Wait();
    EXPECT_EQ(exit.code, 130) << exit;
    if (redirection == ">pipe") {
      EXPECT_THAT(exit.err, HasSubstr("ballast resume 1"));
    }
    EXPECT_EQ(box.Run({"resume"}).out.size(), 1'000'000);
  }
}

}  // namespace
}  // namespace ballast::test
