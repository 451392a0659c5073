#include "os/process.h"

#include <gmock/gmock.h>

namespace weir {
namespace {

using testing::HasSubstr;

Result<std::string> shell(const std::string& script, Duration timeout = 10s) {
  return output_of({"/bin/sh", {"sh", "-c", script}, {"HOME=a b"}}, timeout, 100);
}

TEST(Process, GetsOurEnvironmentWithItsOwnVariablesOnTop) {
  EXPECT_EQ(shell("echo $HOME $AWS_EC2_METADATA_DISABLED").or_throw(), "a b true\n");
}

TEST(Process, SaysHowItEnded) {
  EXPECT_EQ(shell("exit 3").error().what, "exit status 3");
  EXPECT_EQ(shell("kill -TERM $$").error().what, "killed by SIGTERM");
}

TEST(Process, IsBoundedInTimeAndOutput) {
  EXPECT_THAT(shell("exec sleep 60", 50ms).error().what, HasSubstr("no answer"));
  EXPECT_THAT(shell("seq 1000").error().what, HasSubstr("limit"));
}

TEST(Process, OnlyAnExecutableFileIsAProgram) {
  EXPECT_TRUE(find_program("sh"));
  EXPECT_FALSE(find_program("/etc"));
  EXPECT_FALSE(find_program("no-such-program"));
}

}  // namespace
}  // namespace weir
