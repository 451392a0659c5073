#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "core/text.h"
#include "formats/history.h"
#include "formats/job.h"
#include "formats/line_splitter.h"
#include "formats/park_reason.h"
#include "formats/record_line.h"

namespace weir {
namespace {

using testing::HasSubstr;

RC_GTEST_PROP(LineSplitter, GivesTheSameLinesHoweverTheBytesArrive,
              (bool byte_order_mark, bool last_line_ends)) {
  const auto lines = *rc::gen::container<std::vector<std::string>>(
      rc::gen::container<std::string>(rc::gen::element('a', ' ', '\r', '\0', '\xFF')));
  std::string input(byte_order_mark ? kByteOrderMark : "");
  std::map<std::size_t, std::string> expected;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    input += lines[i];
    if (i + 1 < lines.size() || last_line_ends)
      input += lines[i].ends_with('\r') || i % 2 == 0 ? "\r\n" : "\n";
    if (!lines[i].empty()) expected[i + 1] = lines[i];
  }

  constexpr std::size_t kLimit = 20;
  std::map<std::size_t, std::string> found;
  LineSplitter splitter(kLimit, [&](const Line& line) {
    RC_ASSERT(line.text.size() <= kLimit);
    RC_ASSERT(
        line.part ==
        (expected.at(line.number).size() > kLimit ? found[line.number].size() / kLimit + 1 : 0));
    found[line.number] += line.text;
  });
  const auto step = *rc::gen::inRange<std::size_t>(1, 60);
  for (std::size_t at = 0; at < input.size(); at += step)
    splitter.feed(std::string_view(input).substr(at, step));
  splitter.finish();
  RC_ASSERT(found == expected);
}

TEST(History, TravelsInOneAttribute) {
  Message message;
  History{.id = "first", .attempts = 3, .due = from_epoch_millis(1234), .alone = true}.attach_to(
      message);
  ASSERT_EQ(message.attributes.size(), 1U);

  const History read = History::take_from(message);
  EXPECT_TRUE(message.attributes.empty());
  EXPECT_EQ(std::tie(read.id, read.attempts, read.alone), std::make_tuple("first", 3, true));
  EXPECT_EQ(read.due, from_epoch_millis(1234));
}

TEST(History, OfAnotherVersionIsLeftInPlace) {
  Message message{.attributes = {{"weir-state", R"({"v":2,"attempts":9})"}}};
  EXPECT_EQ(History::take_from(message).attempts, 0);
  EXPECT_EQ(message.attributes.size(), 1U);
}

RC_GTEST_PROP(ParkReason, IsJsonInEveryFormWhateverTheError, (const std::string& error)) {
  for (const Attribute& form : ParkReason{.error = error, .origin = "local:a"}.attributes()) {
    RC_ASSERT(Json::parse(form.value).contains("error"));
  }
}

RC_GTEST_PROP(RecordLine, KeepsEveryByteOfTheBody, (const std::string& body)) {
  const std::string line = to_record_line({.message = {.body = body}, .id = "1"});
  const Json json = Json::parse(line);
  RC_ASSERT(line.find('\n') == std::string::npos);
  RC_ASSERT((json.contains("body")
                 ? json["body"].get<std::string>()
                 : from_base64(json["body_base64"].get<std::string>()).value_or("?")) == body);
}

TEST(Job, IsWrittenAsSodaWritesIt) {
  const JobData job{.name = "Mail",
                    .id = "aWQ=",
                    .args = {"Bo", 5},
                    .options = {.queue = "mail"},
                    .delay = 1500ms};
  EXPECT_EQ(
      *write_job(job),
      R"({"retry":true,"delay":2,"queue":"mail","klass":"Mail","args":["Bo",5],"id":"aWQ="})");
}

TEST(Job, KeepsArgumentsOptionsAndUnknownFields) {
  const JobData job{
      .name = "Mail",
      .id = new_job_id(),
      .args = Json::parse(R"([null,true,-1,18446744073709551615,0.1,1.0,"é\n",{"a":[[],{}]}])"),
      .fields = {{"trace", "t-1"}},
      .options = {.attempts = 4, .backoff = 2s, .timeout = 3s}};
  const JobData read = read_job(*write_job(job)).or_throw();
  EXPECT_EQ(read.args.dump(), job.args.dump());
  EXPECT_EQ(read.fields, job.fields);
  EXPECT_EQ(read.options.attempts, 4);
  EXPECT_EQ(read.options.backoff, 2s);
  EXPECT_EQ(read.options.timeout, 3s);
}

TEST(Job, ReadsSidekiqsNamesAndRubysHugeNumbers) {
  const auto job = read_job(
      R"({"class":"Mail","jid":"ab","args":[1],"retry":false,"n":123456789012345678901234567890})");
  EXPECT_EQ(std::tie(job->name, job->id), std::make_tuple("Mail", "ab"));
  EXPECT_EQ(job->options.attempts, 1);
}

TEST(Job, RefusesWhatIsNotAJob) {
  const std::string deep =
      R"({"klass":"A","args":)" + std::string(100'000, '[') + std::string(100'000, ']') + "}";
  for (const std::string& body :
       std::vector<std::string>{"", "ping", "[]", "null", R"({"klass":"A","ar)", R"({"klass":"A"})",
                                R"({"args":[]})", deep}) {
    EXPECT_THAT(read_job(body).error().what, HasSubstr("not a job"));
  }
}

TEST(Job, WhateverDepthIsWrittenCanBeRead) {
  JobData job{.name = "A", .args = Json::array()};
  int depth = 0;
  for (; write_job(job); ++depth) {
    ASSERT_TRUE(read_job(*write_job(job))) << depth;
    job.args = Json::array({job.args});
  }
  EXPECT_GT(depth, 90);
}

TEST(Job, RefusesValuesThatJsonWouldChange) {
  EXPECT_FALSE(write_job({.name = "A", .args = Json::array({std::nan("")})}));
  EXPECT_FALSE(write_job({.name = "A", .args = Json::array({"\xFF"})}));
  EXPECT_FALSE(write_job({.name = "A", .args = Json::array(), .fields = {{"klass", "B"}}}));
}

}  // namespace
}  // namespace weir
