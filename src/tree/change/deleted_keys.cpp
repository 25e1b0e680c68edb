#include "tree/change/deleted_keys.h"

#include <boost/container/map.hpp>

#include "tree/change/restructure.h"
#include "tree/change/sweep.h"
#include "tree/page/centre.h"

namespace metricdb {
namespace {

template <class Key, class Value>
using Map = boost::container::map<Key, Value, std::less<>, Allocator<std::pair<const Key, Value>>>;

// A key's size and hash.
using Fingerprint = std::pair<size_t, uint64_t>;

Fingerprint fingerprint(Bytes key) { return {key.size(), hash_of(key)}; }

// The keys that the index has copied, and whether a row still has each. Keys are compared by value,
// so a copy survives an UPDATE of other columns, and the deletion of one of several equal rows.
class CopiedKeys {
 public:
  explicit CopiedKeys(const Index& index)
      : index_(index), has_row_(index.host), centres_(index.host) {}

  void add_pivots(const Sketch& sketch) {
    for (const Bytes pivot : sketch.copied_keys()) has_row_.emplace(fingerprint(pivot), false);
  }

  void add_centre(PageRef ref) {
    const Fingerprint key = read_fingerprint(ref);
    has_row_.emplace(key, false);
    centres_.emplace(ref, key);
  }

  void find_rows(VacuumHooks& hooks) {
    if (has_row_.empty()) return;
    Vector<BlobPlace> long_keys(index_.host);
    ByteVector key(index_.host);
    sweep_regions(index_, hooks,
                  [&](PageRef /*head*/, const RegionInfo& region, const RegionLayout& layout,
                      Writer* /*writer*/) {
                    long_keys.clear();
                    for_each_record(index_.store, layout, region, region.live,
                                    [&](size_t /*slot*/, const Row& row) {
                                      row.has_long_key() ? long_keys.push_back(row.place)
                                                         : note_row(row.key_bytes());
                                    });
                    for (const BlobPlace place : long_keys) {
                      const auto similar = has_row_.lower_bound(Fingerprint{place.bytes, 0});
                      if (similar == has_row_.end() || similar->first.first != place.bytes)
                        continue;
                      key.resize(place.bytes, kUninitialised);
                      read_blob(index_.store, region.blob, place, key.data());
                      note_row(span_of(key));
                    }
                  });
  }

  // False for a key that was not added: it has been copied from a row since.
  bool is_deleted(Fingerprint key) const {
    const auto found = has_row_.find(key);
    return found != has_row_.end() && !found->second;
  }

  // A node that has split meanwhile may have copied its centre from a child.
  bool is_deleted(PageRef centre) const {
    const auto found = centres_.find(centre);
    return is_deleted(found != centres_.end() ? found->second : read_fingerprint(centre));
  }

 private:
  Fingerprint read_fingerprint(PageRef centre) const {
    const ByteVector key = read_centre(index_, centre);
    return fingerprint(span_of(key));
  }

  void note_row(Bytes key) {
    if (const auto found = has_row_.find(fingerprint(key)); found != has_row_.end())
      found->second = true;
  }

  const Index& index_;
  Map<Fingerprint, bool> has_row_;
  Map<PageRef, Fingerprint> centres_;
};

// Calls edit(entry) for each entry beneath `ref`, children before their parents, and writes the
// nodes in which it returns true.
template <class Edit>
void edit_entries(const Index& index, Writer& writer, PageRef ref, Edit&& edit, size_t height = 0) {
  if (!ref) return;
  index.host.check_cancel();
  Node node = read_node(index, ref, height);
  if (node.height > 1) {
    for (const Entry& entry : node.entries)
      edit_entries(index, writer, entry.child, edit, node.height - 1);
  }
  bool is_changed = false;
  for (Entry& entry : node.entries) is_changed = edit(entry) || is_changed;
  if (is_changed) update_node(index, writer, node);
}

void drop_ball(Writer& writer, Entry& entry) {
  writer.retire(entry.ball.centre.block);
  entry.ball = {};
}

void drop_centres(const Index& index, Writer& writer, const CopiedKeys& keys) {
  edit_entries(index, writer, writer.meta().roots[kKeyTree], [&](Entry& entry) {
    if (!entry.ball.centre || !keys.is_deleted(entry.ball.centre)) return false;
    drop_ball(writer, entry);
    return true;
  });
}

// `model` is a field of the writer's metapage.
void drop_pivots(const Index& index, Writer& writer, const CopiedKeys& keys, PageRef& model) {
  Meta& meta = writer.meta();
  const Sketch& sketch = index.sketch(meta, model);
  Vector<size_t> deleted(index.host);
  for (size_t at = 0; at < sketch.copied_keys().size(); ++at) {
    if (keys.is_deleted(fingerprint(sketch.copied_keys()[at]))) deleted.push_back(at);
  }
  if (deleted.empty()) return;

  const ByteVector whole = read_value(index.store, model, index.host);
  const ByteVector reduced = index.family.drop_keys(span_of(whole), span_of(deleted), index.host);
  meta.replaced_model = model;
  meta.replacement = model = index.store_model(writer, span_of(reduced));
  writer.commit();
  finish_model_replacement(index, writer);
}

}  // namespace

void drop_deleted_keys(const Index& index, VacuumHooks& hooks) {
  CopiedKeys keys(index);
  Vector<PageRef> centres(index.host);
  PageRef checked_model;
  {
    Writer writer(index.store, index.host);
    const Meta& meta = writer.meta();
    if (meta.may_have_deleted_keys == 0) return;
    finish_model_replacement(index, writer);
    checked_model = meta.model;
    for (const PageRef model : {meta.model, meta.old_model})
      keys.add_pivots(index.sketch(meta, model));
    for_each_node(index, meta.roots[kKeyTree], [&](const Node& node) {
      for (const Entry& entry : node.entries) {
        if (entry.ball.centre) centres.push_back(entry.ball.centre);
      }
    });
  }
  bool has_seen_all = true;
  for (const PageRef centre : centres) {
    hooks.pause();
    try {
      keys.add_centre(centre);
    } catch (const StalePage&) {
      has_seen_all = false;  // it has been replaced, but a new node may have a copy
    }
  }
  keys.find_rows(hooks);

  Writer writer(index.store, index.host);
  Meta& meta = writer.meta();
  has_seen_all = has_seen_all && meta.model == checked_model;
  drop_centres(index, writer, keys);
  drop_pivots(index, writer, keys, meta.old_model);
  drop_pivots(index, writer, keys, meta.model);
  if (!has_seen_all) return;
  meta.may_have_deleted_keys = 0;
  writer.save_meta();
}

void finish_model_replacement(const Index& index, Writer& writer) {
  Meta& meta = writer.meta();
  if (!meta.replaced_model) return;
  const Sketch& sketch = index.sketch(meta, meta.replacement);
  edit_entries(index, writer, meta.roots[kKeyTree], [&](Entry& entry) {
    // A model that can no longer notice a changed function does without balls too.
    const bool loses_ball = entry.ball.centre && !sketch.has_expensive_distances();
    if (loses_ball) drop_ball(writer, entry);
    if (entry.model != meta.replaced_model) return loses_ball;
    entry.model = meta.replacement;
    for (const size_t coordinate : sketch.dropped_pivots()) {
      if (coordinate < entry.position.size()) entry.position[coordinate] = 0;
    }
    return true;
  });
  if (meta.replacement == meta.model && sketch.needs_training()) meta.needs_training = 1;
  retire_model(index, writer, meta.replaced_model);
  meta.replacement = {};
  writer.commit();
}

}  // namespace metricdb
