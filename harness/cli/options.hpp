#pragma once

#include "harness/cli/command.hpp"

namespace opgate {

struct GateOptions;
struct PoolOptions;
struct ReportPaths;
struct WorkloadOptions;

// The groups of options that commands share.

/// PATH..., --filter, --exclude, --tag, --all, --shard, --timings, and those of `add_kernel_options`.
void add_workload_options(Command& command, WorkloadOptions& options);
/// --kernel, --seed and --out.
void add_kernel_options(Command& command, WorkloadOptions& options);
/// --backend, --device, --validate, --jobs and --timeout. If `devices` is not null, --device is repeatable
/// and its values are stored there.
void add_pool_options(Command& command, PoolOptions& options, std::vector<std::string>* devices = nullptr);
/// --expectations, --fail-fast, --require-supported and --coverage.
void add_gate_options(Command& command, GateOptions& options);
/// --shrink.
void add_shrink_option(Command& command, int64_t& seconds);
/// --json, --junit, --markdown and --html.
void add_report_options(Command& command, ReportPaths& paths);

}  // namespace opgate
