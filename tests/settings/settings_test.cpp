#include <gmock/gmock.h>

#include "settings/config_file.h"

namespace weir {
namespace {

using testing::HasSubstr;

std::string refusal(const std::string& text) {
  Options options;
  const auto applied = apply_config(text, "etc/weir.toml", options);
  return applied ? "accepted" : applied.error().text();
}

TEST(ConfigFile, IsReadAsPeopleSaveIt) {
  Options options;
  apply_config(
      "\xEF\xBB\xBF"
      "Data-Dir = 'state'\r\n\r\n[Work]\r\nMAX_ATTEMPTS = '3'\r\nstrict = true\r\nrate = "
      "'120/m'\r\n"
      "[queues.zebra]\r\nurl = 'local:z'\r\ntimeout = '2m'\r\n[queues.apple]\r\nweight = 0\r\n",
      "etc/weir.toml", options)
      .or_throw();
  EXPECT_EQ(options.global.data_dir, "etc/state");
  EXPECT_EQ(options.work.max_attempts, 3);
  EXPECT_TRUE(options.work.strict);
  EXPECT_EQ(options.work.rate.value_or(Rate{}).per_second, 2);
  EXPECT_EQ(options.queues.front().lease, 2min);
  EXPECT_EQ(options.address("zebra")->text(), "local:z");
  EXPECT_EQ(options.address("apple")->text(), "sqs:apple");
}

TEST(ConfigFile, ErrorsNameTheFileTheLineAndTheFix) {
  EXPECT_EQ(refusal("[work]\n\nconcurency = 4"),
            "etc/weir.toml:3: unknown key 'concurency'; the nearest valid key is 'concurrency'");
  EXPECT_THAT(refusal("[wrok]"), HasSubstr("[work]"));
  EXPECT_THAT(refusal("[work]\nbackoff = 5"), HasSubstr(":2: backoff: '5' is not a duration"));
  EXPECT_THAT(refusal("[work]\nbackoff = 5s"), HasSubstr("need quotes"));
  EXPECT_THAT(refusal("[queues.a]\nurl = 'a'"), HasSubstr("does not say where"));
}

TEST(QueueToWork, TakesAWeightAndSettings) {
  const auto queue = Options().queue_to_work("sqs:mail,3,rate=5/10s,wait=2s");
  EXPECT_EQ(queue->weight, 3);
  EXPECT_EQ(queue->rate.value_or(Rate{}).per_second, 0.5);
  EXPECT_EQ(queue->wait, 2s);
  EXPECT_THAT(Options().queue_to_work("sqs:mail,wieght=3").error().hint, HasSubstr("weight"));
}

}  // namespace
}  // namespace weir
