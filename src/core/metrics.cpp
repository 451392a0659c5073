#include "core/metrics.h"

#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

namespace weir {

Metrics::Metrics() : registry_(std::make_unique<prometheus::Registry>()) {}

Metrics::~Metrics() = default;

std::string Metrics::text() const {
  return prometheus::TextSerializer().Serialize(registry_->Collect());
}

}  // namespace weir
