#pragma once

#include <span>
#include <string>

#include "server/routes/job_log.h"

// What `run` says when its command has ended.
namespace mm::cli {

// The warnings and the counts, on standard error.
void print_summary(const OutcomeTotals& totals, std::span<const Problem> problems);

// The names of the entries of `map` that the job has not used.
void print_unused(std::span<const std::string> names, const std::string& map);

// The problems that fail the job. They come last, where the reader of a CI log looks.
void print_failures(std::span<const Problem> problems);

void print_job_json(const OutcomeTotals& totals, std::span<const Problem> problems,
                    std::span<const std::string> unused, int command_status, int status);

}  // namespace mm::cli
