#include "net/http.h"

#include <boost/beast/core/string.hpp>
#include <boost/beast/http/basic_parser.hpp>

#include "core/text.h"

namespace weir {
namespace {

namespace http = boost::beast::http;
using boost::beast::error_code;
using BeastText = boost::beast::string_view;

constexpr std::uint32_t kMaxHeadBytes = 32 * kKiB;
// simdjson parses a body in place if it may read this far past the end.
constexpr std::size_t kBodyPadding = 64;

template <bool kIsRequest>
class BeastParser final : public HttpParser, private http::basic_parser<kIsRequest> {
 public:
  BeastParser(std::size_t max_body, bool head_only) : max_body_(max_body) {
    this->header_limit(kMaxHeadBytes);
    this->body_limit(max_body);
    this->skip(head_only);
  }

  Result<bool> feed(std::string_view bytes) override {
    error_code error;
    if (bytes.empty()) {
      if (this->got_some()) this->put_eof(error);
      if (error || !this->is_done()) return broken("the connection closed before the end");
      return true;
    }
    if (!unparsed_.empty()) bytes = unparsed_.append(bytes);
    while (!error && !bytes.empty() && !this->is_done()) {
      bytes.remove_prefix(this->put(boost::asio::buffer(bytes.data(), bytes.size()), error));
    }
    if (error == http::error::body_limit) {
      return broken("the body is over the limit of " + counted(max_body_, "byte"));
    }
    if (error && error != http::error::need_more) return broken("bad HTTP: " + error.message());
    if (!this->is_done() && bytes.size() > kMaxHeadBytes) return broken("bad HTTP: endless line");
    unparsed_ = std::string(bytes);
    return this->is_done();
  }

  [[nodiscard]] std::optional<std::size_t> announced_length() const override { return announced_; }
  [[nodiscard]] bool reusable() const override { return this->keep_alive() && unparsed_.empty(); }
  [[nodiscard]] std::string rest() const override { return unparsed_; }
  HttpMessage take() override { return std::move(message_); }

 private:
  static Error broken(std::string what) {
    return {.kind = ErrorKind::transient, .what = std::move(what)};
  }

  void on_request_impl(http::verb /*verb*/, BeastText method, BeastText target, int /*version*/,
                       error_code& /*error*/) override {
    message_.method = std::string_view(method);
    message_.target = std::string_view(target);
  }
  void on_response_impl(int status, BeastText /*reason*/, int /*version*/,
                        error_code& /*error*/) override {
    message_.status = status;
  }
  void on_field_impl(http::field /*field*/, BeastText name, BeastText value,
                     error_code& /*error*/) override {
    message_.headers.add(name, value);
  }
  void on_body_init_impl(const boost::optional<std::uint64_t>& length,
                         error_code& /*error*/) override {
    if (!length) return;
    announced_ = *length;
    message_.body.reserve(*length + kBodyPadding);
  }
  std::size_t on_body_impl(BeastText bytes, error_code& /*error*/) override {
    message_.body.append(bytes.data(), bytes.size());
    return bytes.size();
  }
  std::size_t on_chunk_body_impl(std::uint64_t /*remaining*/, BeastText bytes,
                                 error_code& error) override {
    return on_body_impl(bytes, error);
  }
  void on_header_impl(error_code& /*error*/) override {}
  void on_chunk_header_impl(std::uint64_t /*size*/, BeastText /*extensions*/,
                            error_code& /*error*/) override {}
  void on_finish_impl(error_code& /*error*/) override {}

  std::size_t max_body_;
  std::optional<std::size_t> announced_;
  std::string unparsed_;
  HttpMessage message_;
};

}  // namespace

void Headers::add(std::string_view name, std::string_view value) {
  for (const char forbidden : {'\r', '\n', '\0'}) {
    if (value.find(forbidden) == std::string_view::npos) continue;
    valid_ = false;
    return;
  }
  if (lines_.empty()) lines_.reserve(512);
  append(lines_, name, ": ", value, "\r\n");
}

std::string_view Headers::get(std::string_view name) const {
  for (const std::string_view line : split(lines_, '\n')) {
    const auto [key, value] = cut(line, ':');
    if (boost::beast::iequals(key, name)) return trim(value);
  }
  return {};
}

std::unique_ptr<HttpParser> HttpParser::for_request(std::size_t max_body) {
  return std::make_unique<BeastParser<true>>(max_body, false);
}

std::unique_ptr<HttpParser> HttpParser::for_response(std::size_t max_body, bool head_only) {
  return std::make_unique<BeastParser<false>>(max_body, head_only);
}

}  // namespace weir
