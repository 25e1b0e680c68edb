#include "tree/change/dead_tree.h"

#include "tree/change/restructure.h"
#include "tree/page/region.h"

namespace metricdb {
namespace {

// Adds the blocks of a subtree, until it meets a row that is not dead. Returns whether it met none.
bool list_dead_blocks(const Index& index, const Meta& meta, TableRows& table, PageRef ref,
                      size_t height, Vector<BlockId>& blocks) {
  const Node node = read_node(index, ref, height);
  blocks.push_back(ref.block);
  Vector<RowId> ids(index.host);
  for (const Entry& entry : node.entries) {
    index.host.check_cancel();
    if (entry.ball.centre) blocks.push_back(entry.ball.centre.block);
    if (node.height > 1) {
      if (!list_dead_blocks(index, meta, table, entry.child, node.height - 1, blocks)) return false;
      continue;
    }
    const RegionLayout layout(index.sketch(meta, entry.model), index.tag_columns);
    const RegionInfo region = read_region_info(index.store, layout, entry.child);
    ids.clear();
    for_each_record(index.store, layout, region, region.live,
                    [&](size_t /*slot*/, const Row& row) { ids.push_back(row.id); });
    if (!ids.empty() && !table.are_dead(span_of(ids))) return false;
    list_region_blocks(entry.child, region, blocks);
    list_blob_blocks(index.store, region.blob, blocks);
  }
  return true;
}

}  // namespace

void drop_tree_if_dead(const Index& index, Writer& writer, TableRows& table) {
  Meta& meta = writer.meta();
  Vector<BlockId> blocks(index.host);
  if (!list_dead_blocks(index, meta, table, meta.roots[kKeyTree], 0, blocks)) return;
  table.before_removal();
  for (const BlockId block : blocks) writer.retire(block);
  commit_root(index, writer, kKeyTree, {});
}

}  // namespace metricdb
