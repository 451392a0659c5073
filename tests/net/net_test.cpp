#include <gmock/gmock.h>

#include "net/http_client.h"
#include "net/http_server.h"

namespace weir {
namespace {

using testing::HasSubstr;

bool is_proxied(const std::string& url, const std::string& no_proxy) {
  return ProxyRules{"proxy:3128", no_proxy}.proxy_for(*Url::parse(url))->has_value();
}

TEST(Proxy, FollowsTheUsualFormsOfNoProxy) {
  for (const char* rule :
       {"*", "example.com", ".EXAMPLE.com", "*.example.com", "a, b.example.com:443"}) {
    EXPECT_FALSE(is_proxied("https://b.example.com", rule)) << rule;
  }
  for (const char* rule :
       {"", "ample.com", "a.b.example.com", "b.example.com:8443", "10.0.0.0/8"}) {
    EXPECT_TRUE(is_proxied("https://b.example.com", rule)) << rule;
  }
  EXPECT_FALSE(is_proxied("https://10.1.2.3", "10.0.0.0/8"));
  EXPECT_TRUE(is_proxied("https://10.1.2.3", "2.3,10.128.0.0/9"));
  EXPECT_FALSE(is_proxied("https://[::1]:9", "[::1]:9"));
  EXPECT_FALSE(is_proxied("http://b.example.com", ""));
}

TEST(Url, KeepsItsPasswordOutOfTheOrigin) {
  const Url url = *Url::parse("HTTPS://me:p%40ss@Host:8443/a%20b?c=d");
  EXPECT_EQ(url.origin(), "https://host:8443");
  EXPECT_EQ(url.userinfo, "me:p@ss");
  EXPECT_EQ(url.target, "/a%20b?c=d");
  for (const char* text :
       {"host", "ftp://host", "http://", "http://host:70000", "http://a%0d%0ab/"}) {
    EXPECT_FALSE(Url::parse(text)) << text;
  }
}

TEST(HostPort, IsLoopbackUnlessToldOtherwise) {
  EXPECT_EQ(HostPort::parse(":80")->text(), "127.0.0.1:80");
  EXPECT_EQ(HostPort::parse("80")->text(), "127.0.0.1:80");
  EXPECT_EQ(HostPort::parse("[::]:80")->host, "::");
}

TEST(HttpParser, ReadsAChunkedReplyByteByByte) {
  const std::string bytes =
      "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\nX-A: "
      "b\r\n\r\n2\r\nhe\r\n3\r\nllo\r\n0\r\n\r\n";
  const auto parser = HttpParser::for_response(100);
  for (std::size_t i = 0; i < bytes.size(); ++i)
    ASSERT_EQ(*parser->feed(bytes.substr(i, 1)), i + 1 == bytes.size());
  const HttpMessage reply = parser->take();
  EXPECT_EQ(reply.body, "hello");
  EXPECT_EQ(reply.headers.get("x-a"), "b");
}

TEST(HttpParser, ACutOffBodyIsAnError) {
  const auto parser = HttpParser::for_response(100);
  ASSERT_FALSE(*parser->feed("HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nhe"));
  EXPECT_FALSE(parser->feed({}));
}

class Http : public testing::Test {
 protected:
  Result<HttpMessage> get(const std::string& host, const HttpRequest& request = {}) {
    const Url url = *Url::parse("http://" + host + ":" + std::to_string(port) + "/path");
    return loop.await<HttpMessage>([&](auto done) { client.send(url, request, done); });
  }

  void serve() {
    server.emplace(loop, HostPort{"127.0.0.1", port}, [](const HttpMessage& request) {
      return text_response(200, request.target + std::string(200'000, '.'));
    });
    port = server->address().port;
  }

  AsioLoop loop;
  HttpClient client{loop, {}};
  std::optional<HttpServer> server;
  std::uint16_t port = 0;
};

TEST_F(Http, SurvivesAServerRestartBetweenRequests) {
  serve();
  ASSERT_TRUE(get("localhost"));
  server.reset();
  serve();
  EXPECT_TRUE(get("localhost").or_throw().body.starts_with("/path..."));
}

TEST_F(Http, RefusesAReplyOverItsLimit) {
  serve();
  EXPECT_THAT(get("127.0.0.1", {.max_reply = 1000}).error().what,
              HasSubstr("over the limit of 1,000 bytes"));
}

TEST_F(Http, ASilentServerMeetsTheDeadline) {
  std::unique_ptr<Stream> held;
  const auto listener = Listener::on(loop, {"127.0.0.1", 0}, [&](auto stream) {
                          held = std::move(stream);
                        }).or_throw();
  port = listener->address().port;
  const Error error = get("127.0.0.1", {.timeout = 200ms}).error();
  EXPECT_THAT(error.what, HasSubstr("no answer in 200ms"));
  EXPECT_TRUE(error.retryable() && error.in_doubt);
}

TEST_F(Http, AHeaderValueCannotAddAHeader) {
  serve();
  HttpRequest request;
  request.headers.add("Authorization", "token\r\nX-Other: 1");
  EXPECT_EQ(get("127.0.0.1", request).error().kind, ErrorKind::usage);
}

}  // namespace
}  // namespace weir
