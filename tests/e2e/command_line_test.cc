#include <gtest/gtest.h>

#include "tests/support/ballast.h"

namespace ballast::test {
namespace {

// The text of the first block of that language on a page of the manual.
std::string FirstBlock(const std::string& page, const std::string& language) {
  const std::string text = ReadFile(SourceFolder() / "docs" / page);
  const size_t start = text.find("```" + language + "\n") + language.size() + 4;
  return text.substr(start, text.find("```", start) - start);
}

TEST(CommandLine, AUsageErrorIsOneLineAndExitsTwo) {
  const Sandbox sandbox;
  for (const auto& [arguments, complaint] : std::vector<std::pair<Words, std::string>>{
           {{"rnu"}, "unknown verb \"rnu\"; did you mean run?"},
           {{"run", "in", "--retires=2"}, "run has no option --retires; did you mean --retries?"},
           {{"run", "in", "-j1", "-j", "2"}, "--jobs is given more than once"},
           {{"run", "in", "--output", "--rows"}, "--output needs a value (FILE) before --rows"},
           {{"run", "in", "echo"},
            "run does not expect \"echo\": it takes one source, and the command goes after --"},
           {{"run", "--output=", "in", "--", "true"}, "--output is empty"},
           {{"drain"}, "drain needs WORKER; see ballast drain --help"},
           {{"load", "--", "x"}, "load takes no command"}}) {
    const Exit exit = sandbox.Run(arguments);
    EXPECT_EQ(exit.code, 2);
    EXPECT_EQ(exit.out, "");
    EXPECT_EQ(exit.err, "ballast: " + complaint + "\n");
  }
}

TEST(CommandLine, WhatFollowsTheDashesBelongsToTheProgram) {
  const Exit exit = Sandbox().Run(
      {"run", "-0", "-", "--", "printf", "%s|", "--help", "--", "", "[a,b]", "{}"}, "k\n1");
  EXPECT_EQ(exit.out, "--help|--||[a,b]|k\n1|") << exit;
}

TEST(CommandLine, APipeIsTheSourceWhenNoneIsNamed) {
  const Sandbox sandbox;
  EXPECT_EQ(sandbox.Shell("echo a | ballast run -- echo {}").out, "a\n");
  EXPECT_EQ(sandbox.Shell("ballast run -- echo {} </dev/null").code, 2);
}

TEST(CommandLine, OutputThatCannotBeWrittenIsAnError) {
  const Exit exit = Sandbox().Shell("ballast --version >/dev/full");
  EXPECT_NE(exit.code, 0);
  EXPECT_NE(exit.err.find("No space left"), std::string::npos) << exit;
}

TEST(CommandLine, LoadGivesTheReferenceCase) {
  const Exit exit =
      Sandbox().Shell("ballast load --read 4 --write 8 --worker C1=10 --worker C2=2 --json");
  EXPECT_EQ(exit.out,
            R"({"highest": 12, "quotient": 0.333, "factor": 0.5, "slots": {"C1": 5, "C2": 1}})"
            "\n");
}

TEST(CommandLine, LoadPointsToAutoOnlyWhereItHelps) {
  const Sandbox sandbox;
  const std::string load = "ballast load --worker a=10 --worker b=2 ";
  EXPECT_NE(sandbox.Shell(load + "--read 80").out.find("auto would allow 18"), std::string::npos);
  EXPECT_EQ(sandbox.Shell(load + "--read 4").out.find("auto"), std::string::npos);
}

TEST(CommandLine, BashCompletesAVerbsOptions) {
  const Exit exit = Sandbox().Shell(R"(ballast help --format bash >completion
      bash -c '. ./completion; COMP_WORDS=(ballast run --packet-) COMP_CWORD=2
               _ballast; echo "${COMPREPLY[*]}"')");
  EXPECT_EQ(exit.out, "--packet-items --packet-weight\n") << exit;
}

TEST(Manual, TheOptionsPageEqualsTheTables) {
  EXPECT_TRUE(Sandbox().Run({"help", "--format", "markdown"}).out ==
              ReadFile(SourceFolder() / "docs/options.md"))
      << "run: build/ballast help --format markdown > docs/options.md";
}

TEST(Manual, TheFirstExampleBillsEveryoneOnceAndSettlesTheRest) {
  const Sandbox sandbox;
  copy(SourceFolder() / "examples/billing", sandbox.path());
  const std::string readme = ReadFile(SourceFolder() / "README.md");
  const size_t start = readme.find("ballast run orders.csv");
  const Exit exit = sandbox.Shell(readme.substr(start, readme.find("```", start) - start));
  EXPECT_NE(exit.out.find("no such customer PL"), std::string::npos) << exit;
  const Words invoices = Sorted(Lines(sandbox.Read("invoices.txt")));
  ASSERT_EQ(invoices.size(), 9) << exit;
  EXPECT_EQ(invoices.back(), "billed US 400");
  EXPECT_TRUE(sandbox.Has("run.html"));
  EXPECT_EQ(Sorted(Lines(sandbox.Run({"run", "billing.toml"}).out)), invoices);
}

TEST(Manual, TheStoriesOfTheExamplesEndWell) {
  const Sandbox sandbox;
  const std::string examples = SourceFolder() / "examples";
  const Exit migration = sandbox.Shell(examples + "/migration/demo.sh");
  EXPECT_EQ(Lines(migration.out).back(), "after the correction: 200 accounts, 2020000 cents")
      << migration;
  const Exit replication = sandbox.Shell(examples + "/replication/demo.sh");
  EXPECT_EQ(replication.code, 0) << replication;
}

TEST(Manual, TheJobFileExampleRunsFromAnotherFolder) {
  const Sandbox sandbox;
  sandbox.Write("jobs/billing.toml", FirstBlock("job-files.md", "toml"));
  sandbox.Write("jobs/orders.csv", "customer,amount\nc1,5\nc1,7\n");
  sandbox.Script("jobs/bill", "echo \"$TZ $*\"");
  const Exit here = sandbox.Shell("set -e; cd jobs\n" + FirstBlock("job-files.md", "sh"));
  EXPECT_EQ(here.out, "UTC --region EU c1\nUTC --region US c1\nUTC --region APAC c1\n") << here;
  EXPECT_EQ(sandbox.Run({"run", "jobs/billing.toml"}).out, "UTC --region EU c1\n");
}

}  // namespace
}  // namespace ballast::test
