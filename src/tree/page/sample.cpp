#include "tree/page/sample.h"

#include "base/random.h"
#include "tree/page/region.h"

namespace metricdb {
namespace {

// How many keys to take from one region, by its entry's row count, which may be out of date.
struct Draw {
  PageRef head;
  PageRef model;
  size_t keys;
};

class Sampler {
 public:
  Sampler(const Index& index, size_t max_bytes, uint64_t seed, KeySample& sample)
      : index_(index),
        meta_(index.meta()),
        random_(seed),
        bytes_left_(max_bytes),
        sample_(sample),
        draws_(index.host) {}

  void run(size_t count) {
    if (!meta_.roots[kKeyTree]) return;
    sample_.shape = meta_.shape;
    plan(meta_.roots[kKeyTree], 0, count);
    // In random order, so that the sample is not biased if it reaches its size limit early.
    shuffle(span_of(draws_), random_);
    size_t keys_left = count;
    for (const Draw& draw : draws_) {
      try {
        take(draw, bytes_left_ * draw.keys / keys_left);
      } catch (const StalePage&) {
        // It has been replaced meanwhile, and the sample does without it.
      }
      keys_left -= draw.keys;
    }
    Random same_order = random_;
    shuffle(span_of(sample_.keys), random_);
    shuffle(span_of(sample_.ids), same_order);
  }

 private:
  // Divides `count` among a node's entries in proportion to their rows, by systematic sampling.
  void plan(PageRef ref, size_t height, size_t count) {
    index_.host.check_cancel();
    try {
      const Node node = read_node(index_, ref, height);
      const uint64_t total = std::max<uint64_t>(1, rows_beneath(span_of(node.entries)));
      if (height == 0) sample_.index_rows = total;
      uint64_t reached = random_.below(total);
      for (const Entry& entry : node.entries) {
        reached += uint64_t{entry.rows} * count;
        const size_t share = reached / total;
        reached %= total;
        if (share == 0) continue;
        if (node.height == 1) {
          draws_.push_back({entry.child, entry.model, share});
        } else {
          plan(entry.child, node.height - 1, share);
        }
      }
    } catch (const StalePage&) {
      // It has been replaced meanwhile, and the sample does without it.
    }
  }

  void take(const Draw& draw, size_t fair_bytes) {
    index_.host.check_cancel();
    const RegionLayout layout(index_.sketch(meta_, draw.model), index_.tag_columns);
    const RegionInfo region = read_region_info(index_.store, layout, draw.head);
    Vector<uint16_t> slots(index_.host);
    for (size_t slot = 0; (slot = region.live.next(slot, region.slots)) < region.slots; ++slot) {
      slots.push_back(slot);
    }
    shuffle(span_of(slots), random_);

    size_t taken_bytes = 0;
    for (size_t at = 0; at < std::min(draw.keys, slots.size()) && taken_bytes <= fair_bytes; ++at) {
      SlotSet one;
      one.add(slots[at]);
      Row row;
      uint8_t* key = nullptr;
      for_each_record(index_.store, layout, region, one, [&](size_t /*slot*/, const Row& found) {
        row = found;
        if (row.place.bytes > bytes_left_) return;
        key = sample_.arena.take(row.place.bytes);
        if (!row.has_long_key()) std::ranges::copy(row.key_bytes(), key);
      });
      if (key == nullptr) continue;
      bytes_left_ -= row.place.bytes;
      taken_bytes += row.place.bytes;
      if (row.has_long_key()) read_blob(index_.store, region.blob, row.place, key);
      sample_.keys.emplace_back(key, row.place.bytes);
      sample_.ids.push_back(row.id);
    }
  }

  const Index& index_;
  Meta meta_;
  Random random_;
  size_t bytes_left_;
  KeySample& sample_;
  Vector<Draw> draws_;
};

}  // namespace

KeySample sample_keys(const Index& index, size_t count, size_t max_bytes, uint64_t seed) {
  KeySample sample(index.host);
  Sampler(index, max_bytes, seed, sample).run(count);
  return sample;
}

}  // namespace metricdb
