#include "backends/aws/errors.h"

#include <fmt/core.h>

#include <ctime>
#include <map>
#include <pugixml.hpp>

#include "core/text.h"
#include "formats/json.h"

namespace weir::aws {
namespace {

/// `com.amazonaws.sqs#Name`, `AWS.SimpleQueueService.Name;Sender` and `Name:URL` all give `Name`.
std::string_view bare(std::string_view code) {
  constexpr std::string_view kLegacyPrefix = "AWS.SimpleQueueService.";
  code = code.substr(0, code.find_first_of(":,;"));
  code.remove_prefix(code.find('#') + 1);
  if (code.starts_with(kLegacyPrefix)) code.remove_prefix(kLegacyPrefix.size());
  return code;
}

ErrorKind kind_of_status(int status) {
  if (status == 429) return ErrorKind::throttled;
  if (status == 408 || status >= 500) return ErrorKind::transient;
  if (status == 401 || status == 403) return ErrorKind::denied;
  return status == 413 ? ErrorKind::rejected : ErrorKind::failed;
}

}  // namespace

std::optional<ErrorKind> kind_of(std::string_view code) {
  static const auto kinds = [] {
    std::map<std::string_view, ErrorKind> table;
    const auto add = [&table](ErrorKind kind, std::string_view codes) {
      for (const std::string_view name : split(codes, ' ')) table[name] = kind;
    };
    add(ErrorKind::throttled,
        "RequestThrottled RequestThrottledException Throttling ThrottlingException "
        "ThrottledException TooManyRequestsException RequestLimitExceeded LimitExceededException "
        "SlowDown OverLimit KmsThrottled KMS.ThrottlingException");
    add(ErrorKind::transient,
        "RequestTimeout RequestTimeoutException InternalError InternalFailure ServiceUnavailable "
        "IDPCommunicationError");
    add(ErrorKind::denied,
        "AccessDenied AccessDeniedException ExpiredToken ExpiredTokenException AuthFailure "
        "InvalidClientTokenId UnrecognizedClientException InvalidSecurity InvalidIdentityToken "
        "InvalidSignatureException SignatureDoesNotMatch RequestExpired RequestTimeTooSkewed "
        "RequestInTheFuture");
    add(ErrorKind::missing, "QueueDoesNotExist NonExistentQueue");
    add(ErrorKind::rejected, "InvalidMessageContents InvalidParameterValue BatchRequestTooLong");
    add(ErrorKind::stale, "ReceiptHandleIsInvalid MessageNotInflight");
    return table;
  }();
  code = bare(code);
  if (const auto found = kinds.find(code); found != kinds.end()) return found->second;
  // A key that is disabled or out of reach is an operator's to repair, not the message's fault.
  if (to_lower(code).starts_with("kms")) return ErrorKind::denied;
  return std::nullopt;
}

Error error_of(const HttpMessage& reply) {
  const JsonValue json = JsonValue::parse(reply.body);
  pugi::xml_document xml;
  if (!json) xml.load_buffer(reply.body.data(), reply.body.size());
  const auto in_xml = [&xml](std::string_view name) -> std::string_view {
    return xml.find_node([name](pugi::xml_node node) { return node.name() == name; }).child_value();
  };

  std::string_view code;
  for (const std::string_view spelling :
       {json["__type"].text(), reply.headers.get("x-amzn-query-error"),
        reply.headers.get("x-amzn-errortype"), in_xml("Code")}) {
    if (code.empty() || (!kind_of(code) && kind_of(spelling))) code = bare(spelling);
  }
  std::string_view message;
  for (const std::string_view text :
       {json["message"].text(), json["Message"].text(), in_xml("Message")}) {
    if (message.empty()) message = text;
  }
  // After a bad signature, later lines repeat the request with its session token.
  message = shortened(trim(cut(trim(message), '\n').first), 400);
  if (message.ends_with('.')) message.remove_suffix(1);

  Error error{.kind = kind_of(code).value_or(kind_of_status(reply.status)),
              .what = code.empty() ? fmt::format("HTTP {}", reply.status)
                                   : std::string(shortened(code, 80)),
              .code = std::string(code)};
  if (!message.empty()) append(error.what, " (", message, ")");
  error.in_doubt = reply.status >= 500;
  return error;
}

bool lacks_permission(const Error& error) { return error.code.starts_with("AccessDenied"); }

std::optional<WallTime> server_time(const HttpMessage& reply) {
  if (!reply.headers.get("age").empty()) return std::nullopt;
  const std::string date(reply.headers.get("date"));
  std::tm fields{};
  if (strptime(date.c_str(), "%a, %d %b %Y %H:%M:%S GMT", &fields) == nullptr) return std::nullopt;
  return from_epoch_millis(timegm(&fields) * 1000);
}

}  // namespace weir::aws
