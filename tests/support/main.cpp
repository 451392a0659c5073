#include <gmock/gmock.h>

#include <csignal>
#include <cstdlib>

#include "core/log.h"

// NOLINTBEGIN(concurrency-mt-unsafe): no thread has started yet.
int main(int argc, char** argv) {
  setenv("RC_PARAMS", "seed=1 max_success=200", /*replace=*/0);
  setenv("AWS_EC2_METADATA_DISABLED", "true", 1);
  setenv("AWS_CONFIG_FILE", "/dev/null", 1);
  setenv("AWS_SHARED_CREDENTIALS_FILE", "/dev/null", 1);
  setenv("WEIR_CONFIG", "/dev/null", 1);
  setenv("WEIR_LOG_LEVEL", "error", 1);
  unsetenv("WEIR_DATA_DIR");
  // The end-to-end harness names its own server.
  if (std::getenv("WEIR_TEST_SQS") == nullptr) {
    for (const char* name :
         {"AWS_ENDPOINT_URL_SQS", "AWS_PROFILE", "AWS_DEFAULT_PROFILE", "AWS_DEFAULT_REGION"})
      unsetenv(name);
    setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:9", 1);
    setenv("AWS_ACCESS_KEY_ID", "test", 1);
    setenv("AWS_SECRET_ACCESS_KEY", "test", 1);
  }
  weir::log::configure(weir::log::Level::error, weir::log::Format::text);
  testing::InitGoogleMock(&argc, argv);
  return RUN_ALL_TESTS();
}
// NOLINTEND(concurrency-mt-unsafe)
