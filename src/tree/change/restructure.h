// The one restructuring step. It seals a tail, splits, merges, compacts and changes models: it
// loads replacements into unlinked pages, publishes them with one write, and retires the old.
#pragma once

#include "tree/cluster/loader.h"

namespace metricdb {

// Replaces the region at the end of `path` and, if given, its sibling at index `partner`, which has
// the same model. The new regions have `model`. `path` is not valid afterwards.
void rewrite_regions(const Index& index, Writer& writer, Path& path, std::optional<size_t> partner,
                     PageRef model, Measuring measuring);

// Recomputes the entries of `path` above its step number `depth` from their children, bottom-up.
void refresh_ancestors(const Index& index, Writer& writer, const Loader& loader, Path& path,
                       size_t depth);

// Commits a change by replacing a tree's root. Without a root, the tree of keys loses its models.
void commit_root(const Index& index, Writer& writer, Tree tree, PageRef root);

// Retires a model that no entry names, and clears the metapage's reference to it.
void retire_model(const Index& index, Writer& writer, PageRef& model);

// The sibling of the path's region that is best merged with it: of the same model, with the
// nearest filter values, and then the nearest position.
std::optional<size_t> nearest_sibling(const Index& index, const Meta& meta, Path& path);

}  // namespace metricdb
