#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <nlohmann/json.hpp>

#include "core/address.h"
#include "core/backoff.h"
#include "core/digest.h"
#include "core/text.h"
#include "support/scoped.h"

namespace weir {
namespace {

using testing::HasSubstr;

RC_GTEST_PROP(Text, JsonStringsReadBackExactly,
              (const std::vector<std::string>& pieces, std::uint8_t repeats)) {
  std::string text;
  for (const std::string& piece : pieces)
    text += is_utf8(piece) ? piece : "\"é\\\n" + std::string(repeats, 'x');
  for (int code = 0; code < repeats % 40; ++code) text += static_cast<char>(code);
  std::string json;
  append_json_string(json, text);
  RC_ASSERT(nlohmann::json::parse(json).get<std::string>() == text);
}

TEST(Text, JsonEscapingHoldsTheWorstCaseAtEveryLength) {
  for (const std::size_t size : {0U, 1U, 15U, 16U, 17U, 335U, 336U, 351U, 352U, 5000U}) {
    std::string json;
    append_json_string(json, std::string(size, '\x01'));
    EXPECT_EQ(nlohmann::json::parse(json), std::string(size, '\x01'));
  }
}

RC_GTEST_PROP(Text, Base64ReadsBackExactly, (const std::string& bytes)) {
  RC_ASSERT(from_base64(to_base64(bytes)).value_or("?") == bytes);
}

TEST(Text, RefusesWhatIsNotBase64) {
  for (const char* text : {"abc", "ab=c", "a===", "ab c", "====", "é=="})
    EXPECT_FALSE(from_base64(text)) << text;
}

RC_GTEST_PROP(Text, PrintableTextIsOneLineOfUtf8, (const std::string& bytes)) {
  const std::string shown = printable(bytes);
  RC_ASSERT(is_utf8(shown));
  RC_ASSERT(shown.find_first_of("\n\r\x1b") == std::string::npos);
}

TEST(Text, ShortensBetweenCharacters) { EXPECT_EQ(shortened("aéz", 2), "a"); }

TEST(Digest, MatchesPublishedValues) {
  EXPECT_EQ(Md5("abc").hex(), "900150983cd24fb0d6963f7d28e17f72");
  EXPECT_EQ(sha256_hex("abc"), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
  EXPECT_EQ(to_hex(hmac_sha256("Jefe", "what do ya want for nothing?")),
            "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843");
}

TEST(Clock, ReadsDurationsAsPeopleTypeThem) {
  EXPECT_EQ(*parse_duration("500ms"), 500ms);
  EXPECT_EQ(*parse_duration(" 2H 30m "), 150min);
  EXPECT_EQ(*parse_duration("1.5d"), 36h);
  EXPECT_EQ(*parse_duration("0"), 0s);
  for (const char* text : {"", "5", "-1s", "1x", "s", "1..5s", "1e3s", "99999d"})
    EXPECT_FALSE(parse_duration(text)) << text;
}

RC_GTEST_PROP(Clock, DurationsReadBackAsWritten, (std::uint32_t millis)) {
  const Duration duration = std::chrono::milliseconds(millis);
  RC_ASSERT(parse_duration(format_duration(duration)).or_throw().count() == duration.count());
}

TEST(Clock, ReadsEverySpellingOfOneInstant) {
  for (const char* text :
       {"2027-03-01T09:00:00Z", "2027-03-01t09:00z", "2027-03-01 09:00:00 UTC",
        "2027-03-01T10:00:00+01:00", "2027-03-01T04:00:00.000-0500", "1803891600"}) {
    EXPECT_EQ(format_time(parse_time(text).or_throw()), "2027-03-01T09:00:00.000Z") << text;
  }
}

TEST(Clock, ATimeWithoutAZoneIsLocal) {
  const test::ScopedVariable zone("TZ", "WEST-2");
  EXPECT_EQ(format_time(*parse_time("2027-03-01 11:00")), "2027-03-01T09:00:00.000Z");
}

TEST(Clock, RefusesAmbiguousAndImpossibleTimes) {
  for (const char* text : {"01/02/2027", "01-02-2027", "2027-02-30", "20270301", "1803891600000",
                           "2027-03-01T25:00", "nan"}) {
    EXPECT_FALSE(parse_time(text)) << text;
  }
}

RC_GTEST_PROP(Backoff, NeverShrinksAndStaysNearItsCap,
              (std::uint16_t failures, std::uint8_t dice)) {
  const Backoff backoff{.first = 5s, .longest = 4h};
  const Duration wait = backoff.after(failures, dice / 256.0);
  RC_ASSERT((wait >= 5s && wait < 5h));
  RC_ASSERT((backoff.after(failures + 1, 0) >= backoff.after(failures, 0)));
}

TEST(Address, KnowsItsDeadLetterQueue) {
  const auto dead = [](const std::string& text) {
    return Address::parse(text)->dead_letter().text();
  };
  EXPECT_EQ(dead("LOCAL:a"), "local:a-dead");
  EXPECT_EQ(dead("sqs:a.fifo"), "sqs:a-dead.fifo");
  EXPECT_EQ(dead("https://host/1/a/"), "https://host/1/a-dead");
  EXPECT_TRUE(Address::parse(dead("sqs:" + std::string(80, 'a'))));
}

TEST(Address, RefusesNamesThatCouldLandDataElsewhere) {
  EXPECT_THAT(Address::parse("orders").error().hint, HasSubstr("sqs:orders"));
  for (const char* text :
       {"local:", "local:..", "local:../a", "local:a b", "sqs:.fifo", "https://host/a", "ftp:a"}) {
    EXPECT_FALSE(Address::parse(text)) << text;
  }
}

TEST(Address, NeverQuotesAPassword) {
  for (const char* text : {"amqp://me:hunter2@host/q", "https://me:hunter2@host/1/q"}) {
    EXPECT_THAT(Address::parse(text).error().text(), Not(HasSubstr("hunter2")));
  }
}

}  // namespace
}  // namespace weir
