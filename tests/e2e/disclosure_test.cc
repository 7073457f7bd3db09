// What ballast says and writes shows no secret, opens no file to others and can be pasted.

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "tests/support/ballast.h"

namespace ballast::test {
namespace {

using testing::HasSubstr;
using testing::Not;

TEST(Secrets, StayOutOfTheReport) {
  const Sandbox box;
  const Exit exit = box.Run(
      {"run", "-", "--set", "x=sekret", "--env", "X={param.x}", "--set", "db-pw=sekret", "--set",
       "place=postgresql://u:sekret@h/x", "--set", "line=host=h password=sekret", "--set",
       "author=Ann", "--", "true", "{param.db-pw}{param.place}{param.line}{param.author}", "{}"},
      "a\n");
  ASSERT_EQ(exit.code, 0) << exit;
  const std::string report = box.Run({"report", "--json"}).out;
  EXPECT_THAT(report, Not(HasSubstr("sekret")));
  const nlohmann::json parameters = nlohmann::json::parse(report)["parameters"];
  EXPECT_EQ(parameters["param.place"], "postgresql://h");
  EXPECT_EQ(parameters["param.author"], "Ann");
}

TEST(Secrets, StayOutOfThePlansCommandLine) {
  const Exit exit = Sandbox().Run({"plan", "-", "--set", "token=sekret", "--set", "region=EU", "--",
                                   "echo", "{param.token}", "{param.region}", "{}"},
                                  "a\n");
  EXPECT_THAT(exit.out, HasSubstr("echo '(hidden)' EU a"));
}

TEST(Secrets, AreNotRepeatedWhenACommandIsMistyped) {
  const Sandbox box;
  box.Write("keys", "a\n");
  box.Write("job.toml", "source = 'postgresql://u:sekret@h/x'");
  const std::string url = "postgresql://u:sekret" + std::string(100, 'x') + "@h/x";
  for (const Words& words :
       std::vector<Words>{{url},
                          {"plan", url},
                          {"plan", "keys", url},
                          {"plan", "job.toml"},
                          {"plan", "host=h password=sekret"},
                          {"plan", "keys", "--set", url},
                          {"plan", "keys", "--jobs=" + url},
                          {"plan", "keys", "-psekret"},
                          {"plan", "keys", "--header X-Key: sekret"},
                          {"plan", "keys", "--header", "Authorization:", "Bearer sekret"},
                          {"plan", "--header", "X-Key:", "sekret"},
                          {"plan", "--header", "X-Key:", "sekret", "keys"},
                          {"status", "--access", url}}) {
    const Exit exit = box.Run(words);
    EXPECT_EQ(exit.code, 2) << exit;
    EXPECT_THAT(exit.err, Not(HasSubstr("sekret")));
  }
}

TEST(Advice, LeadsBackToTheSameRun) {
  const Sandbox box;
  box.Write("t.csv", "k,g\n1,x\n2,x\n");
  box.Run({"run", "t.csv", "--key", "k", "--group", "g", "--state-dir", "sd", "--atomic", "--",
           "false"});
  const std::string command = "ballast resume 1 --state-dir sd --retry failed";
  EXPECT_THAT(box.Run({"report", "--state-dir", "sd"}).out, HasSubstr(command));
  EXPECT_THAT(box.Run({"keys", "--state", "failed", "--state-dir", "sd"}).err, HasSubstr(command));
}

TEST(Advice, AFailedRetryNamesOnlyTheKeysThatRan) {
  const Sandbox box;
  box.Script("work", "for k; do [ $k != 5 ] || exit 3; done");
  box.Run({"run", "-", "--packets", "1", "--isolate", "--", "./work", "{keys}"},
          Joined(Numbers(8)));
  EXPECT_THAT(box.Run({"resume", "--retry", "failed"}).err, HasSubstr("status 3; key \"5\"\n"));
  EXPECT_EQ(box.Run({"keys", "--state", "failed"}).out, "5\n");
}

TEST(WrittenFiles, KeepThePermissionsOfThoseTheyReplace) {
  const Sandbox box;
  const Exit exit = box.Shell(
      "umask 022; touch own shared; chmod 600 own; chmod 660 shared;"
      "for f in own shared new; do echo a | ballast run - -o $f -- cat; done;"
      "cat own; ballast report --html own; stat -c %a own shared new");
  EXPECT_EQ(exit.out, "a\n600\n660\n644\n") << exit;
}

TEST(WrittenFiles, ThePageFollowsALinkSparesAFifoAndTakesADash) {
  const Sandbox box;
  box.Run({"run", "-", "--", "true"}, "a\n");
  box.Shell("touch old; ln -s old to-old; ln -s new to-new; mkfifo fifo");
  const std::string page = box.Run({"report", "--html", "-"}).out;
  EXPECT_THAT(page, HasSubstr("<html"));
  EXPECT_FALSE(box.Has("-"));
  for (const std::string name : {"old", "new"}) {
    box.Run({"report", "--html", "to-" + name});
    EXPECT_EQ(box.Read(name), page) << name;
  }
  EXPECT_THAT(box.Run({"report", "--html", "fifo"}).err, HasSubstr("--html \"fifo\" is not a"));
  EXPECT_TRUE(std::filesystem::is_fifo(box / "fifo"));
}

TEST(Place, AStateDirOutranksTheAccessVariableForAJobFilesFolderToo) {
  const Sandbox box;
  std::filesystem::create_directory(box / "j");
  box.Script("j/p", "cat");
  box.Write("j/keys", "a\n");
  box.Write("j/j.toml", "source = 'keys'\ncommand = ['./p']\n");
  const Exit exit = box.Shell("BALLAST_ACCESS=absent ballast run j/j.toml --state-dir sd");
  EXPECT_EQ(exit.out, "a\n") << exit;
}

}  // namespace
}  // namespace ballast::test
