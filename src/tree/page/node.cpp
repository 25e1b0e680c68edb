#include "tree/page/node.h"

namespace metricdb {
namespace {

// Returns the bytes used.
size_t fill(NodePage& page, size_t height, std::span<const Entry> entries, size_t tag_columns) {
  const size_t stride = NodePage::stride(tag_columns);
  page.height = height;
  page.count = entries.size();
  for (size_t at = 0; at < entries.size(); ++at) {
    std::memcpy(&page.entries[at * stride], &entries[at], stride);
  }
  return offsetof(NodePage, entries) + entries.size() * stride;
}

}  // namespace

Node read_node(const Index& index, PageRef ref, size_t expected_height) {
  const Pinned<NodePage> page(index.store, ref);
  page->check(expected_height, index.tag_columns);
  Node node{ref, page->height, Vector<Entry>(page->count, index.host)};
  const size_t stride = NodePage::stride(index.tag_columns);
  for (size_t at = 0; at < page->count; ++at) {
    std::memcpy(static_cast<void*>(&node.entries[at]), &page->entries[at * stride], stride);
  }
  return node;
}

PageRef create_node(const Index& index, Writer& writer, size_t height,
                    std::span<const Entry> entries) {
  NodePage page;
  const PageRef ref = writer.allocate();
  writer.create(ref, page, fill(page, height, entries, index.tag_columns));
  return ref;
}

void update_node(const Index& index, Writer& writer, const Node& node) {
  NodePage page;
  page.header = {.stamp = node.ref.stamp, .kind = NodePage::kKind};
  writer.commit(node.ref.block, page,
                fill(page, node.height, span_of(node.entries), index.tag_columns));
}

}  // namespace metricdb
