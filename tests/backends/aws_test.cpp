#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "backends/aws/credential_cache.h"
#include "backends/aws/endpoints.h"
#include "backends/aws/errors.h"
#include "backends/aws/sqs_message.h"
#include "support/manual_loop.h"
#include "support/scoped.h"

namespace weir::aws {
namespace {

using test::ScopedVariable;
using testing::HasSubstr;

// These only work out where a request would go. None is sent.
class EndpointRules : public testing::Test {
 protected:
  static std::string of_region(const std::string& region) {
    return Endpoints({.region = region}, {}).of_service("sqs").url.origin();
  }
  static std::string of_queue(const std::string& origin) {
    const Endpoint endpoint = Endpoints({.region = "configured"}, {}).of_queue(origin + "/123/q");
    return endpoint.url.origin() + " " + endpoint.region;
  }

  ScopedVariable no_override{"AWS_ENDPOINT_URL", ""};
};

TEST_F(EndpointRules, EachPartitionHasItsDomain) {
  EXPECT_EQ(of_region("eu-west-1"), "https://sqs.eu-west-1.amazonaws.com");
  EXPECT_EQ(of_region("cn-north-1"), "https://sqs.cn-north-1.amazonaws.com.cn");
  EXPECT_EQ(of_region("eusc-de-east-1"), "https://sqs.eusc-de-east-1.amazonaws.eu");
  EXPECT_THROW(of_region("evil.example/"), Failure);
}

TEST_F(EndpointRules, FipsAndDualStackAreSwitches) {
  {
    const ScopedVariable fips("AWS_USE_FIPS_ENDPOINT", "True");
    EXPECT_EQ(of_region("us-east-2"), "https://sqs-fips.us-east-2.amazonaws.com");
    EXPECT_EQ(of_region("us-gov-west-1"), "https://sqs.us-gov-west-1.amazonaws.com");
    EXPECT_EQ(of_queue("https://sqs.us-east-2.amazonaws.com"),
              "https://sqs-fips.us-east-2.amazonaws.com us-east-2");
  }
  const ScopedVariable dual_stack("AWS_USE_DUALSTACK_ENDPOINT", "true");
  EXPECT_EQ(of_region("us-east-2"), "https://sqs.us-east-2.api.aws");
  EXPECT_EQ(of_region("cn-north-1"), "https://sqs.cn-north-1.api.amazonwebservices.com.cn");
}

TEST_F(EndpointRules, AQueueUrlGivesItsOwnHostAndRegion) {
  const std::map<std::string, std::string> regions = {
      {"https://sqs.eu-west-1.amazonaws.com", "eu-west-1"},
      {"https://sqs-fips.us-east-2.amazonaws.com", "us-east-2"},
      {"https://sqs.ap-south-1.api.aws", "ap-south-1"},
      {"https://queue.amazonaws.com", "us-east-1"},
      {"https://eu-west-1.queue.amazonaws.com", "eu-west-1"},
      {"https://vpce-1-a.sqs.eu-north-1.vpce.amazonaws.com", "eu-north-1"},
      {"http://localhost:4566", "configured"}};
  for (const auto& [origin, region] : regions)
    EXPECT_EQ(of_queue(origin), std::string(origin).append(" ").append(region));
  EXPECT_EQ(of_queue("http://sqs.eu-west-1.amazonaws.com"),
            "https://sqs.eu-west-1.amazonaws.com eu-west-1");
}

TEST_F(EndpointRules, AnOverrideWinsOverTheQueuesHost) {
  const ScopedVariable endpoint("AWS_ENDPOINT_URL_SQS", "http://127.0.0.1:1");
  EXPECT_EQ(of_queue("https://sqs.eu-west-1.amazonaws.com"), "http://127.0.0.1:1 eu-west-1");
}

TEST(Ini, ReadsNestedKeysAndUntidyFiles) {
  const auto file = parse_ini(
      "\xEF\xBB\xBF# note\r\n[ profile  \"my name\" ]\r\n Region : eu\r\n\r\n"
      "[services s]\nsqs =\n  endpoint_url = http://a\nother = b=c\n");
  EXPECT_EQ(file->at("profile my name").at("region"), "eu");
  EXPECT_EQ(file->at("services s").at("sqs.endpoint_url"), "http://a");
  EXPECT_EQ(file->at("services s").at("other"), "b=c");
}

TEST(Ini, NamesABadLineWithoutQuotingIt) {
  EXPECT_THAT(parse_ini("[a]\nhunter2").error().text(),
              AllOf(HasSubstr("line 2"), Not(HasSubstr("hunter2"))));
}

TEST(Errors, TheCodeDecidesWhereverItStands) {
  const auto kind = [](int status, const std::string& body, const std::string& query_error = "") {
    HttpMessage reply{.status = status, .body = body};
    reply.headers.add("X-Amzn-Query-Error", query_error);
    return error_of(reply).kind;
  };
  EXPECT_EQ(kind(403, R"({"__type":"com.amazonaws.sqs#RequestThrottled"})"), ErrorKind::throttled);
  EXPECT_EQ(kind(400, "{}", "AWS.SimpleQueueService.NonExistentQueue;Sender"), ErrorKind::missing);
  EXPECT_EQ(kind(400, R"({"__type":"KmsThrottled"})"), ErrorKind::throttled);
  EXPECT_EQ(kind(400, R"({"__type":"KmsDisabled"})"), ErrorKind::denied);
  EXPECT_EQ(kind(400, "<R><Error><Code>ExpiredToken</Code></Error></R>"), ErrorKind::denied);
  EXPECT_EQ(kind(502, "<html>Bad gateway"), ErrorKind::transient);
  EXPECT_EQ(kind(400, R"({"__type":"SomethingNew"})"), ErrorKind::failed);
}

TEST(SqsText, FindsAForbiddenCharacterAtAnyPlace) {
  for (std::size_t size = 0; size < 40; ++size) {
    EXPECT_TRUE(is_sqs_text(std::string(size, 'a') + "\t\r\n\x7F\uFFFD\U0001F600"));
    for (std::size_t at = 0; at <= size; ++at) {
      for (const char* bad : {"\x01", "\x1F", "\xFF", "\uFFFE", "\xED\xA0\x80"}) {
        ASSERT_FALSE(is_sqs_text(std::string(size, 'a').insert(at, bad))) << size << " " << at;
      }
    }
  }
}

RC_GTEST_PROP(SqsMessage, ItsSizeIsWhatGoesOnTheWire, (const std::string& body)) {
  const Message message{.body = body, .attributes = {{"a", "bc"}}};
  JsonWriter writer;
  write_message(writer, message, false);
  const JsonValue json = JsonValue::parse(writer.finish());
  std::size_t size = json["MessageBody"].text().size();
  RC_ASSERT(size > 0U);
  RC_ASSERT(is_sqs_text(json["MessageBody"].text()));
  for (const auto& [name, value] : json["MessageAttributes"].fields()) {
    size += name.size() + value["DataType"].text().size() + value["StringValue"].text().size();
  }
  RC_ASSERT(sqs_size(message, false).or_throw() == size);
}

class Refresh : public testing::Test {
 protected:
  void start() {
    loop.await<void>([&](auto done) { cache.when_ready(done); }).or_throw();
  }

  test::ManualLoop loop;
  bool failing = false;
  int fetches = 0;
  CredentialCache cache{
      loop, [this](const Callback<Credentials>& done) {
        loop.after(2s, [this, done, serial = ++fetches] {
          if (failing) return done(Error{.what = "down"});
          done(Credentials{.key_id = std::to_string(serial), .expires = loop.wall_now() + 1h});
        });
      }};
};

TEST_F(Refresh, ThereIsNeverAMomentWithoutCredentials) {
  start();
  for (int second = 0; second < 5 * 3600; ++second) {
    loop.run_for(1s);
    ASSERT_NE(cache.current(), nullptr);
  }
  EXPECT_EQ(fetches, 7);
}

TEST_F(Refresh, OldOnesServeThroughAnOutageButNotPastTheirEnd) {
  start();
  failing = true;
  loop.run_for(59min);
  EXPECT_NE(cache.current(), nullptr);
  loop.run_for(2min);
  EXPECT_EQ(cache.current(), nullptr);
  failing = false;
  loop.run_for(2min);
  EXPECT_NE(cache.current(), nullptr);
}

TEST_F(Refresh, AStormOfRefusalsCausesOneReload) {
  start();
  for (int i = 0; i < 500; ++i) cache.distrust();
  loop.run_for(10s);
  EXPECT_EQ(cache.current()->key_id, "2");
}

}  // namespace
}  // namespace weir::aws
