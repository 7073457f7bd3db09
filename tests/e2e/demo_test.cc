#include <gtest/gtest.h>

#include "tests/support/ballast.h"

namespace ballast::test {
namespace {

TEST(Demo, RunsEveryKeyOnceEmbeddedAndOnAFleet) {
  Sandbox sandbox;
  sandbox.environment = {"BALLAST=" + (BuildFolder() / "ballast").native(),
                         "DEMO=" + (SourceFolder() / "scripts/demo").native()};
  const Exit demo = sandbox.Shell("\"$DEMO\"");
  ASSERT_EQ(demo.code, 0) << demo;
  EXPECT_NE(demo.out.find("embedded: each of the "), std::string::npos) << demo;
  EXPECT_NE(demo.out.find("fleet: each of the "), std::string::npos) << demo;
}

}  // namespace
}  // namespace ballast::test
