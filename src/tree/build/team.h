// The processes that build an index together: a leader and its parallel workers. A serial build is
// a team of one, so both kinds of build run the same code.
#pragma once

#include "base/bytes.h"
#include "storage/writer.h"

namespace metricdb {

class TempFile {
 public:
  virtual ~TempFile() = default;
  virtual void write(uint64_t offset, Bytes bytes) = 0;
  virtual void read(uint64_t offset, std::span<uint8_t> to) = 0;
};

// The phases after the table scan, as pg_stat_progress_create_index reports them.
enum class BuildPhase { kTraining, kCoding, kLoading };
inline constexpr size_t kBuildPhases = 3;

// Who receives the messages of an exchange.
enum class Audience { kAll, kLeader };

// Every member runs the same steps on its own rows. They synchronise only in exchange().
class Team : public BlockSource {
 public:
  virtual size_t size() const = 0;
  // This member's number, below size(). The leader is 0.
  virtual size_t rank() const = 0;

  // A barrier at which every member sends one message. Members in `audience` get all the messages,
  // in order of rank; the others get none.
  virtual Vector<ByteVector> exchange(Bytes message, Audience audience) = 0;

  // Creates a temporary file, which is deleted when the object is destroyed.
  virtual Owned<TempFile> create_file() = 0;
  // Gives up a file without deleting it. One member, any one, may pass the result to claim().
  virtual uint64_t hand_over(Owned<TempFile> file) = 0;
  virtual Owned<TempFile> claim(uint64_t ticket) = 0;

  // Reports progress: this member has finished `rows` more of the phase's `total` rows.
  virtual void advance(BuildPhase phase, uint64_t rows, uint64_t total) = 0;

 protected:
  ~Team() = default;
};

// A team of one. A subclass supplies create_file() and advance().
class SerialTeam : public Team {
 public:
  explicit SerialTeam(Host& host) : host_(host), handed_over_(host) {}

  size_t size() const override { return 1; }
  size_t rank() const override { return 0; }

  Vector<ByteVector> exchange(Bytes message, Audience /*audience*/) override {
    Vector<ByteVector> messages(host_);
    messages.emplace_back(message.begin(), message.end(), host_);
    return messages;
  }

  uint64_t hand_over(Owned<TempFile> file) override {
    handed_over_.push_back(std::move(file));
    return handed_over_.size() - 1;
  }
  Owned<TempFile> claim(uint64_t ticket) override { return std::move(handed_over_[ticket]); }

  BlockId take_blocks(size_t count) override { return std::exchange(taken_, taken_ + count); }

 protected:
  ~SerialTeam() = default;

  Host& host_;

 private:
  Vector<Owned<TempFile>> handed_over_;
  uint64_t taken_ = 1;  // block 0 is the metapage
};

// An all-gather: every member gives an array, and gets all of them concatenated in order of rank.
template <class T>
Vector<T> gather(Team& team, std::span<const T> own, Host& host) {
  Vector<T> all(host);
  for (const ByteVector& message :
       team.exchange(bytes_of(own.data(), own.size()), Audience::kAll)) {
    for (size_t at = 0; at < message.size(); at += sizeof(T)) all.push_back(load<T>(&message[at]));
  }
  return all;
}

}  // namespace metricdb
