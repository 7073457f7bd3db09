// Keys and parameters behind ssh. `./ssh` stands in for it, and connects to nothing.

#include <gmock/gmock.h>

#include "tests/support/ballast.h"

namespace ballast::test {
namespace {

using testing::HasSubstr;

class Ssh : public testing::Test {
 protected:
  Ssh() {
    box.Script("ssh", "shift; exec bash -c \"$*\"");
    box.Script("show", "printf '<%s>' \"$@\"");
  }

  Exit RunOn(const std::string& keys, const Words& command, const Words& options = {}) const {
    return box.Run(Words{"run", "-", "--keep-order"} + options + Words{"--"} + command, keys);
  }

  Sandbox box;
};

TEST_F(Ssh, AKeyThatWouldRunAsCodeIsRefusedAndTheAdviceCarriesIt) {
  const std::string keys = "plain\na; touch ran\n";
  for (const char* placeholder : {"{}", "{keys}", "--id={keys}"}) {
    const Exit exit = RunOn(keys, {"./ssh", "host", "./show", placeholder});
    EXPECT_EQ(exit.code, 2) << exit;
    EXPECT_EQ(exit.out, "");
    EXPECT_THAT(exit.err, HasSubstr("key \"a; touch ran\""));
    EXPECT_THAT(exit.err, HasSubstr(R"(ssh HOST 'xargs -d "\n" COMMAND')"));
  }
  EXPECT_EQ(RunOn(keys, {"./ssh", "host", R"(xargs -d "\n" ./show)"}, {"--packets", "1"}).out,
            "<plain><a; touch ran>");
  EXPECT_FALSE(box.Has("ran"));
}

TEST_F(Ssh, KeysThatTheShellLeavesAloneRun) {
  EXPECT_EQ(RunOn("C-1\nü@x.de\na#b~\n{7}\n", {"./ssh", "host", "./show", "{}"}).out,
            "<C-1><ü@x.de><a#b~><{7}>");
  EXPECT_EQ(RunOn("a  $b; *\n", {"./ssh", "host", "./show '{}'"}).out, "<a  $b; *>");
  EXPECT_EQ(RunOn("it's *\n", {"./ssh", "host", "./show \"{}\""}).out, "<it's *>");
}

TEST_F(Ssh, AParameterIsRefusedByNameAndTheAdviceCarriesIt) {
  const Words set = {"--set", "p=a; touch ran"};
  const Exit exit = RunOn("k\n", {"./ssh", "host", "./show", "{param.p}"}, set);
  EXPECT_EQ(exit.code, 2) << exit;
  EXPECT_THAT(exit.err, HasSubstr(R"(write "'{param.p}'")"));
  EXPECT_THAT(exit.err, testing::Not(HasSubstr("touch")));
  EXPECT_EQ(
      RunOn("k\n", {"./ssh", "host", "./show", "'{param.p}'"}, set + Words{"--ignore-input"}).out,
      "<a; touch ran>");
  EXPECT_EQ(
      RunOn("k\n", {"./ssh", "host", "./show", "{param.p}"}, {"--set", "p=EU", "--ignore-input"})
          .out,
      "<EU>");
  EXPECT_EQ(box.Run(Words{"plan", "--select", "./ssh host echo {param.p}"} + set).code, 2);
  EXPECT_FALSE(box.Has("ran"));
}

}  // namespace
}  // namespace ballast::test
