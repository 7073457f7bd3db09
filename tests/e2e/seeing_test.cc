// Metrics and the report, from real processes.

#include <absl/strings/match.h>
#include <gtest/gtest.h>

#include <csignal>

#include "tests/support/ballast.h"

namespace ballast::test {
namespace {

const Words kAnyMetricsPort = {"--metrics", "127.0.0.1:0"};

std::string MetricsAddress(const Process& service) {
  constexpr std::string_view kBefore = "metrics are at http://";
  service.WaitForErr("/metrics");
  const std::string log = service.err();
  const size_t start = log.find(kBefore) + kBefore.size();
  return log.substr(start, log.find('/', start) - start);
}

std::string Scrape(const Sandbox& box, const Process& service, std::string_view path = "metrics") {
  const std::string url = "http://" + MetricsAddress(service) + "/" + std::string(path);
  return box.Shell("curl -fsS --noproxy '*' " + url).out;
}

// The value of a series, or "absent".
std::string Sample(std::string_view page, const std::string& series) {
  for (const std::string& line : Lines(page)) {
    if (line.starts_with(series + " ")) return line.substr(series.size() + 1);
  }
  return "absent";
}

TEST(Metrics, FollowARun) {
  const Sandbox box;
  Fleet fleet(box, kAnyMetricsPort);
  const Process& worker = fleet.AddWorker("w", Words{"--load", "2"} + kAnyMetricsPort);
  Process run =
      fleet.Start({"run", "-", "--name", "j", "--", box.GatedProgram(), "{}"}, Joined(Numbers(5)));
  box.WaitForStarts(3);
  std::string page = Scrape(box, fleet.broker());
  EXPECT_EQ(Sample(page, R"(ballast_packets_running{job_name="j"})"), "3");
  EXPECT_EQ(Sample(page, R"(ballast_packets_waiting{job_name="j"})"), "2");
  EXPECT_EQ(Sample(page, R"(ballast_load_factor{job_name="j"})"), "1.5");
  EXPECT_EQ(Sample(page, R"(ballast_worker_slots{worker="w"})"), "3");
  EXPECT_EQ(Sample(Scrape(box, worker), "ballast_worker_connected"), "1");

  box.OpenGate();
  ASSERT_EQ(run.Wait().code, 0);
  page = Scrape(box, fleet.broker());
  EXPECT_EQ(Sample(page, R"(ballast_packets_running{job_name="j"})"), "0");
  EXPECT_EQ(Sample(page, R"(ballast_packets_total{job_name="j",result="done"})"), "5");
  EXPECT_EQ(Sample(page, R"(ballast_packet_runtime_seconds_count{job_name="j"})"), "5");
  WaitUntil("the worker has counted them too", [&] {
    return Sample(Scrape(box, worker), R"(ballast_worker_attempts_total{result="done"})") == "5";
  });
  EXPECT_EQ(Sample(Scrape(box, fleet.broker(), "healthz"), "ballast_healthy"), "1");
}

TEST(Metrics, ShowALostWorkerAndDropItsSeries) {
  const Sandbox box;
  Fleet fleet(box, Words{"--lease", "1s"} + kAnyMetricsPort);
  const Process& worker = fleet.AddWorker("w");
  Process run = fleet.Start({"run", "-", "--name", "j", "--", box.GatedProgram()}, "a\n");
  WaitUntil("it runs", [&] {
    return Sample(Scrape(box, fleet.broker()), R"(ballast_packets_running{job_name="j"})") == "1";
  });
  worker.Signal(SIGKILL);
  ASSERT_EQ(run.Wait().code, 3);
  const std::string page = Scrape(box, fleet.broker());
  EXPECT_EQ(Sample(page, "ballast_workers_lost_total"), "1");
  EXPECT_EQ(Sample(page, R"(ballast_packets_in_doubt{job_name="j"})"), "1");
  EXPECT_EQ(Sample(page, R"(ballast_worker_slots{worker="w"})"), "absent");
}

TEST(Metrics, LastSuccessAndFailuresSurviveARestart) {
  const Sandbox box;
  Fleet fleet(box, kAnyMetricsPort);
  fleet.AddWorker("w");
  ASSERT_EQ(fleet.Run({"run", "-", "--name", "j", "--", "true", "{}"}, "a\n").code, 0);
  ASSERT_EQ(fleet.Run({"run", "-", "--name", "j", "--retries", "1", "--", "false"}, "a\n").code, 1);
  const std::string success = R"(ballast_job_last_success_timestamp_seconds{job_name="j"})";
  const std::string before = Scrape(box, fleet.broker());
  EXPECT_EQ(Sample(before, R"(ballast_packet_retries_total{job_name="j"})"), "1");
  ASSERT_NE(Sample(before, success), "absent");

  fleet.RestartBroker();
  const std::string after = Scrape(box, fleet.broker());
  EXPECT_EQ(Sample(after, success), Sample(before, success));
  EXPECT_EQ(Sample(after, R"(ballast_items{job_name="j",state="failed"})"), "1");
}

TEST(Metrics, BadOrTakenAddressIsNamed) {
  const Sandbox box;
  Fleet fleet(box, kAnyMetricsPort);
  for (const std::string& address :
       Words{MetricsAddress(fleet.broker()), "9470", "127.0.0.1:99999", "127.0.0.1:"}) {
    const Exit exit = box.Run({"worker", "--access", fleet.worker_access(), "--metrics", address});
    EXPECT_EQ(exit.code, 2);
    EXPECT_TRUE(absl::StrContains(exit.err, address)) << exit;
  }
}

TEST(ReportVerb, ShowsALocalRunInEveryForm) {
  const Sandbox box;
  box.Write("in.csv", "id,parent\np,\nc,p\nc,p\nbad,\n");
  ASSERT_EQ(box.Run({"run", "in.csv", "--key", "id", "--parent", "parent", "--", "test", "{}",
                     "!=", "bad"})
                .code,
            1);
  const Exit text = box.Run({"report"});
  EXPECT_TRUE(absl::StrContains(text.out, "3 items: 2 done, 1 failed")) << text;
  const Exit json = box.Run({"report", "--json", "--html", "page.html"});
  EXPECT_TRUE(absl::StrContains(json.out, R"("name": "p", "items": 2, "children": 1, "weight": 3)"))
      << json;
  EXPECT_TRUE(absl::StrContains(box.Read("page.html"), "<canvas"));
  EXPECT_EQ(box.Run({"report", "--html", "missing/page.html"}).code, 2);
}

}  // namespace
}  // namespace ballast::test
