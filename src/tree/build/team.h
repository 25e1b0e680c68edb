// The processes that build an index together. A build without workers has a team of one.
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

enum class BuildPhase { kTraining, kCoding, kLoading };
inline constexpr size_t kBuildPhases = 3;

enum class Audience { kAll, kLeader };

// Every member runs the same steps on its own rows, and they exchange what they need.
class Team : public BlockSource {
 public:
  virtual size_t size() const = 0;
  // From 0, which is the leader.
  virtual size_t rank() const = 0;

  // Waits for all members. Returns their messages in order of rank, or none outside the audience.
  virtual Vector<ByteVector> exchange(Bytes message, Audience audience) = 0;

  // A file that is deleted with the object.
  virtual Owned<TempFile> create_file() = 0;
  // Gives a file up, and returns the ticket with which any one member may claim it.
  virtual uint64_t hand_over(Owned<TempFile> file) = 0;
  virtual Owned<TempFile> claim(uint64_t ticket) = 0;

  // The team has done `rows` more of a phase's `total`.
  virtual void advance(BuildPhase phase, uint64_t rows, uint64_t total) = 0;

 protected:
  ~Team() = default;
};

// A team of one, but for its files and its progress.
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
  uint64_t taken_ = 1;
};

// Exchanges arrays, and returns them end to end.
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
