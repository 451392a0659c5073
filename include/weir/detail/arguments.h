#pragma once

#include <cstddef>
#include <limits>
#include <optional>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>

#include "weir/context.h"
#include "weir/errors.h"

/// Between the parameters of `perform` and a JSON array.
namespace weir::detail {

template <class... Parameters>
struct ParameterList {
  using Values = std::tuple<std::remove_cvref_t<Parameters>...>;
  static constexpr bool kTakesContext = false;
};

template <class First, class... Rest>
  requires std::is_same_v<std::remove_cvref_t<First>, Context>
struct ParameterList<First, Rest...> {
  using Values = std::tuple<std::remove_cvref_t<Rest>...>;
  static constexpr bool kTakesContext = true;
};

template <class Class, class... Parameters>
ParameterList<Parameters...> parameters_of(void (Class::*)(Parameters...));
template <class Class, class... Parameters>
ParameterList<Parameters...> parameters_of(void (Class::*)(Parameters...) const);
template <class... Parameters>
ParameterList<Parameters...> parameters_of(void (*)(Parameters...));

/// `perform` must return void, and be neither overloaded nor a template.
template <class Type>
using ParametersOf = decltype(parameters_of(&Type::perform));

template <class Type>
using ValuesOf = typename ParametersOf<Type>::Values;

template <class T>
inline constexpr bool kIsOptional = false;
template <class T>
inline constexpr bool kIsOptional<std::optional<T>> = true;

template <class T>
concept Integer = std::is_integral_v<T> && !std::is_same_v<T, bool>;

/// Implicit conversion, less the ones that hide mistakes: to and from bool, from a fraction to an
/// integer, and from nullptr to text.
template <class From, class To>
consteval bool converts() {
  using Given = std::remove_cvref_t<From>;
  if constexpr (std::is_same_v<Given, To> || std::is_same_v<To, Json>) {
    return std::is_convertible_v<From, To>;
  } else if constexpr (kIsOptional<To>) {
    return std::is_same_v<Given, std::nullopt_t> || converts<From, typename To::value_type>();
  } else if constexpr (std::is_same_v<To, bool> || std::is_same_v<Given, bool> ||
                       std::is_null_pointer_v<Given>) {
    return false;
  } else if constexpr (Integer<To>) {
    return Integer<Given>;
  } else {
    return std::is_convertible_v<From, To> ||
           (std::is_same_v<To, std::string> && std::is_same_v<Given, std::string_view>);
  }
}

template <class Values, class... Given>
inline constexpr bool kFits = false;
template <class... Values, class... Given>
  requires(sizeof...(Values) == sizeof...(Given))
inline constexpr bool kFits<std::tuple<Values...>, Given...> = (converts<Given, Values>() && ...);

/// `Type::perform` can be called with these arguments.
template <class Type, class... Given>
concept Accepts = kFits<ValuesOf<Type>, Given...>;

template <class To, class From>
To checked_integer(From number) {
  // The plus turns characters into ints, which these functions require.
  if (std::cmp_less(+number, +std::numeric_limits<To>::min()) ||
      std::cmp_greater(+number, +std::numeric_limits<To>::max())) {
    throw Exception("the number " + std::to_string(number) + " does not fit its parameter");
  }
  return static_cast<To>(number);
}

template <class To, class From>
Json encode(From&& value) {
  using Given = std::remove_cvref_t<From>;
  if constexpr (std::is_same_v<Given, std::nullopt_t>) {
    return nullptr;
  } else if constexpr (kIsOptional<To> && kIsOptional<Given>) {
    return value ? encode<typename To::value_type>(*std::forward<From>(value)) : Json();
  } else if constexpr (kIsOptional<To>) {
    return encode<typename To::value_type>(std::forward<From>(value));
  } else if constexpr (Integer<To>) {
    return checked_integer<To>(value);
  } else if constexpr (std::is_same_v<Given, To>) {
    return Json(std::forward<From>(value));
  } else {
    return Json(static_cast<To>(std::forward<From>(value)));
  }
}

// nlohmann would cut 1.5 or 2^40 down to fit an int.
template <class To>
To decode(const Json& value) {
  if constexpr (kIsOptional<To>) {
    return value.is_null() ? To() : To(decode<typename To::value_type>(value));
  } else if constexpr (Integer<To>) {
    if (value.is_number_unsigned()) return checked_integer<To>(value.get<std::uint64_t>());
    if (value.is_number_integer()) return checked_integer<To>(value.get<std::int64_t>());
    throw Exception(std::string("a whole number is expected, not this ") + value.type_name());
  } else {
    return value.get<To>();
  }
}

template <class Type, class... Given>
Json encode_arguments(Given&&... given) {
  Json::array_t array;
  array.reserve(sizeof...(Given));
  [&]<class... Values>(std::type_identity<std::tuple<Values...>>) {
    (array.push_back(encode<Values>(std::forward<Given>(given))), ...);
  }(std::type_identity<ValuesOf<Type>>());
  return array;
}

template <class To>
To decode_argument(const Json& args, std::size_t index) {
  try {
    return decode<To>(args[index]);
  } catch (const std::exception& error) {
    throw Exception("argument " + std::to_string(index + 1) + ": " + error.what());
  }
}

template <class Type>
ValuesOf<Type> decode_arguments(const Json& args) {
  using Values = ValuesOf<Type>;
  constexpr std::size_t kCount = std::tuple_size_v<Values>;
  if (args.size() != kCount) {
    throw Exception("the job has " + std::to_string(args.size()) +
                    " arguments, and perform takes " + std::to_string(kCount));
  }
  return [&]<std::size_t... kIndex>(std::index_sequence<kIndex...>) {
    return Values{decode_argument<std::tuple_element_t<kIndex, Values>>(args, kIndex)...};
  }(std::make_index_sequence<kCount>());
}

template <class Type>
void perform(Type job, Context& context) {
  std::apply(
      [&](auto&&... values) {
        if constexpr (ParametersOf<Type>::kTakesContext) {
          job.perform(context, std::forward<decltype(values)>(values)...);
        } else {
          job.perform(std::forward<decltype(values)>(values)...);
        }
      },
      decode_arguments<Type>(context.job().args));
}

}  // namespace weir::detail
