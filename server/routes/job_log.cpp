#include "server/routes/job_log.h"

#include <algorithm>
#include <iterator>

namespace mm {

JobLog::Running::Running(JobLog* log) : log_(log) {
  if (log_ == nullptr) return;
  const std::scoped_lock lock(log_->mutex_);
  ++log_->running_;
}

JobLog::Running::~Running() {
  if (log_ == nullptr) return;
  const std::scoped_lock lock(log_->mutex_);
  if (--log_->running_ == 0) log_->became_idle_.notify_all();
}

void JobLog::count(const RequestContext& context) {
  const int status = context.client.status();
  const bool has_delivered = context.client.finished() && !context.request.is_head() &&
                             status < 400 && context.outcome != Outcome::failed;
  const std::scoped_lock lock(mutex_);
  count_request(totals_, context);
  requested_.urls.insert(context.url);
  if (context.sha256) requested_.delivered.insert_or_assign(context.url, *context.sha256);
  if (context.snapshot) requested_.revisions.insert(context.snapshot->name);
  const auto found = has_delivered ? problems_.find(context.url) : problems_.end();
  if (found == problems_.end()) return;
  std::erase_if(found->second, [](const Problem& problem) { return !problem.is_final; });
}

void JobLog::note_use(const std::string& url) {
  const std::scoped_lock lock(mutex_);
  requested_.urls.insert(url);
}

void JobLog::note_reply(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  requested_.replies.insert(name);
}

std::string JobLog::note(Problem problem) {
  if (!problem.command.empty()) {
    problem.command += flags_(problem.url);
    problem.remedy += ": " + problem.command;
  }
  std::string remedy = problem.remedy;
  const bool may_be_cut_short =
      problem.kind == Problem::Kind::failed || problem.kind == Problem::Kind::unavailable;
  const std::scoped_lock lock(mutex_);
  if (has_job_ended_ && may_be_cut_short) return remedy;
  std::vector<Problem>& known = problems_[problem.url];
  const auto same = std::ranges::find(known, problem.kind, &Problem::kind);
  if (same == known.end()) {
    known.push_back(std::move(problem));
  } else if (!same->is_final) {
    *same = std::move(problem);
  }
  return remedy;
}

void JobLog::wait_until_idle(Instant deadline) {
  std::unique_lock lock(mutex_);
  became_idle_.wait_until(lock, deadline, [this] { return running_ == 0; });
}

void JobLog::note_job_ended() {
  const std::scoped_lock lock(mutex_);
  has_job_ended_ = true;
}

OutcomeTotals JobLog::totals() const {
  const std::scoped_lock lock(mutex_);
  return totals_;
}

Requested JobLog::requested() const {
  const std::scoped_lock lock(mutex_);
  return requested_;
}

std::vector<Problem> JobLog::problems() const {
  const std::scoped_lock lock(mutex_);
  std::vector<Problem> all;
  for (const auto& [url, known] : problems_) std::ranges::copy(known, std::back_inserter(all));
  return all;
}

}  // namespace mm
