#include "tree/page/census.h"

#include "tree/page/region.h"

namespace metricdb {
namespace {

class Counter {
 public:
  Counter(const Index& index, const Meta& meta, bool is_locked)
      : index_(index),
        meta_(meta),
        is_locked_(is_locked),
        blocks_(index.host),
        is_owned_(index.host) {}

  Census run() {
    if (is_locked_) {
      resolve_pending_change(index_.store, meta_);
      blocks_.push_back(kMetaRef.block);
      claim();
      list_free_blocks(index_.store, meta_, blocks_);
      claim();
    }
    census_.free_pages = meta_.free.count;
    for (const PageRef model : {meta_.model, meta_.old_model, meta_.replaced_model}) {
      list_blob_blocks(index_.store, model, blocks_);
      census_.model_pages += claim();
    }
    for (const Tree tree : kTrees) {
      const uint64_t before = census_.rows;
      for_each_node(index_, meta_.roots[tree], [&](const Node& node) { count_node(node); });
      if (tree == kNullTree) census_.null_rows = census_.rows - before;
    }
    if (is_locked_) check_all_owned();
    return census_;
  }

 private:
  void count_node(const Node& node) {
    census_.height = std::max<uint64_t>(census_.height, node.height);
    blocks_.push_back(node.ref.block);
    for (const Entry& entry : node.entries) {
      if (entry.ball.centre) blocks_.push_back(entry.ball.centre.block);
    }
    census_.node_pages += claim();
    if (node.height > 1) return;
    for (const Entry& entry : node.entries) index_.store.announce(entry.child.block);
    for (const Entry& entry : node.entries) {
      const RegionLayout layout(index_.sketch(meta_, entry.model), index_.tag_columns);
      const RegionInfo region = read_region_info(index_.store, layout, entry.child);
      ++census_.regions;
      census_.rows += region.live.size();
      census_.tail_rows += region.tail_rows();
      census_.row_pages += region.row_pages;
      list_region_blocks(entry.child, region, blocks_);
      census_.code_pages += claim() - region.row_pages;
      list_blob_blocks(index_.store, region.blob, blocks_);
      census_.key_pages += claim();
    }
  }

  // Marks the blocks listed since the last call as owned, and returns their number.
  size_t claim() {
    const size_t count = blocks_.size();
    if (is_locked_) {
      is_owned_.resize(meta_.page_count / 8 + 1);
      for (const BlockId block : blocks_) {
        expect(block < meta_.page_count, "A page lies beyond the end of the index.");
        expect(!owned(block), "A page has two owners.");
        is_owned_[block / 8] |= 1U << block % 8;
      }
    }
    blocks_.clear();
    return count;
  }

  bool owned(BlockId block) const { return (is_owned_[block / 8] >> block % 8 & 1) != 0; }

  void check_all_owned() const {
    for (BlockId block = 0; block < meta_.page_count; ++block)
      expect(owned(block), "A page is neither in use nor free.");
  }

  const Index& index_;
  Meta meta_;
  bool is_locked_;
  Census census_;
  Vector<BlockId> blocks_;
  ByteVector is_owned_;  // one bit per block
};

}  // namespace

Census take_census(const Index& index, const Meta& meta, bool is_locked) {
  if (is_locked) return Counter(index, meta, true).run();
  Meta latest = meta;
  for (PageRef failed;; latest = index.meta()) {
    try {
      return Counter(index, latest, false).run();
    } catch (const StalePage& stale) {
      if (std::exchange(failed, stale.ref) == stale.ref) throw;
    }
  }
}

}  // namespace metricdb
