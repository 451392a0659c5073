#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>

namespace weir {

/// What a caller can do about an error. Code branches on this, never on the text.
enum class ErrorKind : std::uint8_t {
  usage,      ///< Bad arguments or settings.
  failed,     ///< Trying again soon will not help.
  transient,  ///< The network or the server failed; try again.
  throttled,  ///< Try again, more slowly.
  denied,     ///< Credentials or permissions, which may be repaired while we wait.
  missing,    ///< The queue does not exist.
  rejected,   ///< This message can never be accepted here.
  stale,      ///< The lease is no longer ours.
};

struct Error {
  ErrorKind kind = ErrorKind::failed;
  std::string what;
  std::string hint;
  /// The server's own name for the error, if it gave one.
  std::string code;
  /// The request left but its answer never came, so it may have taken effect.
  bool in_doubt = false;

  [[nodiscard]] bool retryable() const {
    return kind == ErrorKind::transient || kind == ErrorKind::throttled ||
           kind == ErrorKind::denied;
  }

  /// What happened, then what to do.
  [[nodiscard]] std::string text() const;

  /// The same error, introduced by where it happened.
  [[nodiscard]] Error within(std::string_view context) const;
};

Error usage_error(std::string what, std::string hint = {});

/// `doing`, followed by the system's text for `code`.
Error system_error(std::string_view doing, int code);

/// Carries an Error through blocking code. Asynchronous code passes a Result instead.
class Failure : public std::runtime_error {
 public:
  explicit Failure(Error error) : std::runtime_error(error.text()), error_(std::move(error)) {}
  [[nodiscard]] const Error& error() const { return error_; }

 private:
  Error error_;
};

[[noreturn]] void fail(Error error);

/// A value or an Error.
template <class T>
class [[nodiscard]] Result {
 public:
  Result(T value) : state_(std::move(value)) {}
  Result(Error error) : state_(std::move(error)) {}

  explicit operator bool() const { return state_.index() == 0; }
  T& operator*() { return std::get<0>(state_); }
  const T& operator*() const { return std::get<0>(state_); }
  T* operator->() { return &**this; }
  const T* operator->() const { return &**this; }
  [[nodiscard]] const Error& error() const { return std::get<1>(state_); }

  T or_throw() && {
    if (!*this) fail(error());
    return std::move(**this);
  }

 private:
  std::variant<T, Error> state_;
};

template <>
class [[nodiscard]] Result<void> {
 public:
  Result() = default;
  Result(Error error) : state_(std::move(error)) {}

  explicit operator bool() const { return state_.index() == 0; }
  [[nodiscard]] const Error& error() const { return std::get<1>(state_); }

  void or_throw() const {
    if (!*this) fail(error());
  }

 private:
  std::variant<std::monostate, Error> state_;
};

template <class T>
using Callback = std::function<void(Result<T>)>;

/// Runs blocking code and turns its Failure into a Result.
template <class Function>
auto capture(Function&& function) -> Result<std::invoke_result_t<Function>> {
  try {
    if constexpr (std::is_void_v<std::invoke_result_t<Function>>) {
      std::forward<Function>(function)();
      return {};
    } else {
      return std::forward<Function>(function)();
    }
  } catch (const Failure& failure) {
    return failure.error();
  }
}

}  // namespace weir
