#include "planner/source/batch_relay.h"

namespace ballast {

void BatchRelay::Pass(RowBatch& batch) {
  if (!thread_.joinable()) thread_ = std::thread([this] { Consume(); });
  {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return failure_ || passed_ - consumed_ < ring_.size(); });
    if (failure_) std::rethrow_exception(failure_);
    std::swap(batch, ring_[passed_++ % ring_.size()]);
  }
  changed_.notify_one();
  batch.Clear();
}

void BatchRelay::Finish(const RowBatch& last) {
  Stop();
  if (failure_) std::rethrow_exception(failure_);
  consume_(last);
}

void BatchRelay::Consume() {
  std::unique_lock lock(mutex_);
  while (!failure_) {
    changed_.wait(lock, [&] { return stopping_ || consumed_ < passed_; });
    if (consumed_ == passed_) return;
    lock.unlock();
    std::exception_ptr failure;
    try {
      consume_(ring_[consumed_ % ring_.size()]);
    } catch (...) {
      failure = std::current_exception();
    }
    lock.lock();
    failure_ = failure;
    ++consumed_;
    changed_.notify_one();
  }
}

void BatchRelay::Stop() {
  if (!thread_.joinable()) return;
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_one();
  thread_.join();
}

}  // namespace ballast
