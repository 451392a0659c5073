#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace counter {

/// What GET /stats reports, under the same names.
struct Stats {
  std::map<std::string, std::uint64_t, std::less<>> requests;  ///< Accepted calls by action.
  std::uint64_t billed_requests = 0;
  std::uint64_t rejected_requests = 0;
  std::uint64_t failed_entries = 0;
  std::uint64_t sent = 0;
  std::uint64_t sent_unknown = 0;  ///< Of those sent, how many were not a line of `--bodies`.
  std::uint64_t received = 0;
  std::uint64_t deleted = 0;
  std::uint64_t deleted_again = 0;
  std::uint64_t visibility_changed = 0;
  /// Unix seconds of the first and last call that sent, received or deleted a message.
  std::optional<double> first_message_time;
  std::optional<double> last_message_time;

  /// Counts an accepted call that carried `payload_bytes` of message bodies, either way.
  void count_request(std::string_view action, std::uint64_t payload_bytes);
  void note_message_time();
  void append_json(std::string& out) const;
};

}  // namespace counter
