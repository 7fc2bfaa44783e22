#pragma once

#include <optional>
#include <span>

#include "backends/interpreter/devices.hpp"
#include "reports/results/diagnosis.hpp"

namespace opgate {

/// Whether a case was right on one simulated device.
struct DeviceVerdict {
  interpreter::SimulatedDevice device;
  bool right = false;
};

/// Says which values of a property the kernel needs: "right with 8, 16 and 32 lanes; wrong with 64". The
/// first verdict is that of the device which the others vary. Nothing if the verdicts for this property all
/// agree.
std::optional<Diagnosis> explain_by_property(std::span<const DeviceVerdict> verdicts,
                                             interpreter::Property property);

}  // namespace opgate
