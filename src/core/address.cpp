#include "core/address.h"

#include <fmt/core.h>

#include "core/text.h"

namespace weir {
namespace {

constexpr std::size_t kLongestName = 80;
constexpr std::string_view kFifo = ".fifo";
constexpr std::string_view kDead = "-dead";

std::string_view stem(std::string_view name) {
  return name.ends_with(kFifo) ? name.substr(0, name.size() - kFifo.size()) : name;
}

// SQS's rule holds for local queues too, which also keeps a name from leaving the data folder.
Result<Address> checked(Address address) {
  const std::string_view base = stem(address.name);
  if (!base.empty() && address.name.size() <= kLongestName && is_alphanumeric(base, "-_")) {
    return address;
  }
  return usage_error(fmt::format("'{}' is not a queue name", address.name),
                     "use up to 80 letters, digits, '-' and '_', with .fifo at the end for FIFO");
}

Result<Address> parse_queue_url(std::string_view url) {
  if (url.find('@') != std::string_view::npos) {
    return usage_error("a queue URL cannot hold a user or password",
                       "credentials come from the AWS_* variables or a profile");
  }
  if (url.ends_with('/')) url.remove_suffix(1);
  const auto parts = split(url, '/');
  if (parts.size() < 5 || !parts[1].empty() || parts[2].empty() || printable(url) != url) {
    return usage_error(fmt::format("'{}' is not a queue URL", url),
                       "it looks like https://sqs.REGION.amazonaws.com/ACCOUNT/NAME");
  }
  return checked({Scheme::sqs, std::string(parts.back()), std::string(url)});
}

}  // namespace

Result<Address> Address::parse(std::string_view text) {
  if (text == "-") return Address{.scheme = Scheme::stream};
  if (text.find(':') == std::string_view::npos) {
    return usage_error(
        fmt::format("'{}' does not say where the queue is", text),
        fmt::format("write sqs:{0} or local:{0}, or define [queues.{0}] in weir.toml", text));
  }
  const auto [prefix, rest] = cut(text, ':');
  const std::string scheme = to_lower(prefix);
  if (scheme == "local") return checked({Scheme::local, std::string(rest)});
  if (scheme == "sqs") return checked({Scheme::sqs, std::string(rest)});
  if (scheme == "https" || scheme == "http") return parse_queue_url(text);
  // The rest is left out, as it may hold a password.
  return usage_error(fmt::format("unknown kind of address '{}:'", prefix),
                     "use local:NAME, sqs:NAME or a queue URL");
}

std::string Address::text() const {
  if (scheme == Scheme::stream) return "-";
  if (!url.empty()) return url;
  return (scheme == Scheme::local ? "local:" : "sqs:") + name;
}

Address Address::sibling(std::string_view sibling_name) const {
  Address other{scheme, std::string(sibling_name)};
  if (!url.empty()) other.url = url.substr(0, url.rfind('/') + 1) + other.name;
  return other;
}

Address Address::dead_letter() const {
  const std::string_view ending = fifo() ? kFifo : "";
  const std::size_t room = kLongestName - kDead.size() - ending.size();
  return sibling(fmt::format("{}{}{}", stem(name).substr(0, room), kDead, ending));
}

}  // namespace weir
