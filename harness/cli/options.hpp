#pragma once

#include "harness/cli/command.hpp"

namespace opgate {

struct CommandInputs;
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

/// --jobs and --timeout.
void add_worker_options(Command& command, PoolOptions& options);
/// The options, with the backend that these kernels need. Throws Error.
PoolOptions pool_for(const std::vector<std::string>& kernels, PoolOptions options);

/// --expectations, --fail-fast, --require-supported, --coverage and --allow-weak.
void add_gate_options(Command& command, GateOptions& options);
/// --allow-weak.
void add_allow_weak_option(Command& command, bool& allow_weak);
/// --shrink.
void add_shrink_option(Command& command, int64_t& seconds);
/// --json, --junit, --markdown, --html and --sarif.
void add_report_options(Command& command, ReportPaths& paths);
/// --lcov.
void add_lcov_option(Command& command, ReportPaths& paths);
/// --steps.
void add_steps_option(Command& command, int64_t& steps);

/// The files on which the results of a command with these options depend.
CommandInputs inputs_of(const WorkloadOptions& workload, const PoolOptions& pool, const ReportPaths& reports);

/// Throws Error if a report can't be written, or would replace one of `inputs` or a file that these options
/// name.
void check_reports(const ReportPaths& reports, CommandInputs inputs, const WorkloadOptions& workload,
                   const GateOptions& gate);

}  // namespace opgate
