#pragma once

#include <memory>
#include <string>

namespace prometheus {
class Registry;
}

namespace weir {

/// What the roles of one process report on `/metrics`.
class Metrics {
 public:
  Metrics();
  ~Metrics();

  prometheus::Registry& registry() { return *registry_; }

  /// In Prometheus's text format.
  [[nodiscard]] std::string text() const;

 private:
  std::unique_ptr<prometheus::Registry> registry_;
};

}  // namespace weir
