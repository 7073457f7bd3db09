#include <gtest/gtest.h>

#include <csignal>

#include "tests/support/ballast.h"

namespace ballast::test {
namespace {

class PlannerService : public testing::Test {
 protected:
  void SetUp() override {
    box.Script("note", "echo \"$1\" >> log");
    box.GatedProgram();
  }
  void TearDown() override { box.OpenGate(); }  // A killed planner's runs go on.

  void WaitForNotes(size_t count) const {
    WaitUntil("the jobs have run", [&] { return Lines(box.Read("log")).size() >= count; });
  }

  // The event "go" starts a chain, whose own event starts another job.
  void WriteChainAndFollower() const {
    box.Write("night.toml", R"(
      on-event = "go"
      event = "billed"
      step.a = {command = "./gated a"}
      step.b = {command = "./note b", after = "a"})");
    box.Write("one", "mail\n");
    box.Write("mail.toml", "on-event = 'billed'\nsource = 'one'\ncommand = './note {}'");
  }

  static void Stop(Process& planner) {
    planner.Signal(SIGTERM);
    EXPECT_EQ(planner.Wait().code, 0);
  }

  Sandbox box;
};

TEST_F(PlannerService, KillingItAndTheBrokerInAChainRepeatsNoStepAndLosesNoEvent) {
  Fleet fleet(box);
  fleet.AddWorker("w", {"--slots", "2"});
  WriteChainAndFollower();
  EXPECT_EQ(fleet.Run({"event", "go"}).code, 0);
  fleet.RestartBroker();
  {
    // The chain's process dies too, as it would with the planner's container.
    const Process planner = fleet.Start({"planner", "."});
    box.WaitForStarts(1);
    const std::string pid = std::to_string(planner.pid());
    const int chain = std::stoi(ReadFile("/proc/" + pid + "/task/" + pid + "/children"));
    planner.Signal(SIGKILL);
    kill(chain, SIGKILL);
  }
  fleet.KillBroker();
  box.OpenGate();
  Process planner = fleet.Start({"planner", "."});
  fleet.RestartBroker();
  planner.WaitForErr("mail ended: done");
  Stop(planner);
  EXPECT_EQ(box.Read("started") + box.Read("log"), "a\nb\nmail\n");
}

TEST_F(PlannerService, LocalChainOutlivesItAndEachEventGetsOneRun) {
  WriteChainAndFollower();
  {
    const Process planner = box.Start({"planner", "."});
    box.Run({"event", "go", "--once", "monday"});
    box.WaitForStarts(1);
  }
  box.Run({"event", "go", "--once", "monday"});
  box.Run({"event", "go", "--once", "tuesday"});
  Process planner = box.Start({"planner", "."});
  box.OpenGate();
  WaitForNotes(4);
  Stop(planner);
  EXPECT_EQ(box.Read("started"), "a\na\n");
  EXPECT_EQ(Sorted(Lines(box.Read("log"))), (Words{"b", "b", "mail", "mail"}));
}

TEST_F(PlannerService, BrokenFileStopsNoOtherAndLateJobIsOverdue) {
  box.Write("one", "x\n");
  box.Write("slow.toml", "schedule = '@every 1s'\nsource = 'one'\ncommand = './gated {}'");
  box.Write("broken.toml", "shedule = '@daily'");
  Process planner = box.Start({"planner", ".", "--metrics", "127.0.0.1:0"});
  planner.WaitForErr("did you mean schedule?");
  box.WaitForStarts(1);
  const std::string log = planner.err();
  const std::string url = Lines(log.substr(log.find("http://"))).front();
  std::string page;
  WaitUntil("the next start is overdue", [&] {
    page = box.Shell("curl -fsS --noproxy '*' " + url).out;
    const std::string series = "ballast_planner_overdue_seconds{job_name=\"slow\"} ";
    const size_t at = page.find(series);
    return at != std::string::npos && std::stod(page.substr(at + series.size())) > 0;
  });
  EXPECT_NE(page.find("ballast_planner_broken_files 1"), std::string::npos) << page;

  box.Write("broken.toml", "on-event = 'go'\nsource = 'one'\ncommand = './note {}'");
  box.Run({"event", "go"});
  WaitForNotes(1);
  EXPECT_EQ(box.Read("started"), "x\n");
  planner.Signal(SIGTERM);
  planner.WaitForErr("letting running packets finish");
  box.OpenGate();
  EXPECT_EQ(planner.Wait().code, 0);
}

TEST_F(PlannerService, OnceKeyMakesOneRun) {
  const Words run = {"run", "-", "--name", "job", "--once"};
  for (const char* key : {"monday", "tuesday", "monday"}) {
    EXPECT_EQ(box.Run(run + Words{key, "--", "./note", "{}"}, key).code, 0);
  }
  EXPECT_EQ(box.Read("log"), "monday\ntuesday\n");
}

}  // namespace
}  // namespace ballast::test
