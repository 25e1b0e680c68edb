// Uses subspace iteration from a random start. That needs only products with the covariance matrix,
// so it works for any number of dimensions. After a few rounds the first k axes hold nearly as much
// variance as the first k eigenvectors, for every k, which is all that the bounds need.
#include "sketch/beyond/principal_axes.h"

#include <algorithm>
#include <cmath>

#include "base/random.h"
#include "sketch/beyond/eigenvectors.h"
#include "sketch/beyond/projection.h"

namespace metricdb::beyond {
namespace {

// These constants trade training time against the quality of the axes, and cannot make a bound
// wrong. They were chosen, not measured.

// Up to this many dimensions the covariance matrix is computed once. Above, each round multiplies
// by the sample's rows instead.
constexpr size_t kMaxCovarianceDimensions = 2048;
constexpr int kRoundsWithCovariance = 4;
constexpr int kRoundsWithRows = 3;
// The sample is cut short so that one pass over it takes at most this many multiplications.
constexpr double kPassBudget = 5e9;
constexpr size_t kBlockRows = 64;
// The order of the first axes matters most, so this many get a Rayleigh-Ritz step; see refine().
constexpr size_t kRefinedAxes = 160;

size_t whole_tiles(size_t columns) {
  return (columns + kTileColumns - 1) / kTileColumns * kTileColumns;
}

class Matrix {
 public:
  // Each row is padded by a cache line, so that the elements of a column fall in different cache
  // sets.
  Matrix(size_t rows, size_t columns, Host& host)
      : values_(rows * (whole_tiles(columns) + 16), host),
        view_{values_.data(), rows, columns, whole_tiles(columns) + 16, 1} {}

  const MatrixView& operator*() const { return view_; }
  const MatrixView* operator->() const { return &view_; }
  void clear() { std::fill(values_.begin(), values_.end(), 0.0F); }

 private:
  Vector<float> values_;
  MatrixView view_;
};

// multiply_add(), a few rows at a time, with a check for cancellation between.
void add_product(float factor, const MatrixView& a, const MatrixView& b, const MatrixView& sum,
                 Host& host) {
  constexpr size_t kRowsPerCheck = 256;
  for (size_t row = 0; row < a.rows; row += kRowsPerCheck) {
    host.check_cancel();
    const size_t count = std::min(kRowsPerCheck, a.rows - row);
    multiply_add(factor, a.row_range(row, count), b, sum.row_range(row, count));
  }
}

// The second moments of the sample about the model's centre, scaled to a trace of 1.
class Covariance {
 public:
  Covariance(Space space, std::span<const Bytes> keys, size_t memory_bytes, const Model& model,
             Host& host)
      : model_(model),
        host_(host),
        width_(model.header.dimensions),
        formed_(width_ <= kMaxCovarianceDimensions &&
                width_ * (width_ + 3 * size_t{model.header.coordinates}) * sizeof(float) <=
                    memory_bytes),
        reader_(space, width_, host),
        matrix_(formed_ ? width_ : 0, width_, host) {
    const size_t per_row = width_ * (formed_ ? width_ / 2 : 2 * size_t{model.header.coordinates});
    const auto affordable = static_cast<size_t>(kPassBudget / static_cast<double>(per_row));
    keys_ = keys.first(std::min(keys.size(), affordable));
    if (formed_) form();
  }

  int rounds() const { return formed_ ? kRoundsWithCovariance : kRoundsWithRows; }

  // product = covariance * axes. A small multiple of the identity is added to the covariance, so
  // that the product has full rank even if the sample has not.
  void apply(const MatrixView& axes, Matrix& product) {
    product.clear();
    if (formed_) {
      add_product(1, *matrix_, axes, product->column_range(0, axes.columns), host_);
    } else {
      Matrix projected(kBlockRows, axes.columns, host_);
      for_each_block([&](const MatrixView& rows) {
        projected.clear();
        add_product(1, rows, axes, *projected, host_);
        add_product(1, rows.transposed(), *projected, *product, host_);
      });
    }
    const auto scale = static_cast<float>(trace_ > 0 ? 1 / trace_ : 0);
    for (size_t row = 0; row < width_; ++row) {
      for (size_t axis = 0; axis < axes.columns; ++axis) {
        product->at(row, axis) = product->at(row, axis) * scale + 1e-5F * axes.at(row, axis);
      }
    }
  }

 private:
  template <class Visit>
  void for_each_block(Visit visit) {
    Matrix block(kBlockRows, width_, host_);
    const double scale = model_.header.scale;
    trace_ = 0;
    for (size_t first = 0; first < keys_.size(); first += kBlockRows) {
      const size_t count = std::min(kBlockRows, keys_.size() - first);
      for (size_t row = 0; row < count; ++row) {
        const uint8_t* floats = reader_.read(keys_[first + row], Role::kRow).data();
        float* to = &block->at(row, 0);
        for (size_t i = 0; i < width_; ++i) {
          const double value = load<float>(floats + i * sizeof(float));
          to[i] = static_cast<float>((value - model_.centre[i]) * scale);
        }
        trace_ += std::pow(vector_length(bytes_of(to, width_)), 2);
      }
      visit(block->row_range(0, count));
    }
  }

  // Computes the upper triangle in strips, and mirrors it.
  void form() {
    constexpr size_t kStrip = 2 * kTileColumns;
    for_each_block([&](const MatrixView& rows) {
      for (size_t top = 0; top < width_; top += kStrip) {
        const size_t height = std::min(kStrip, width_ - top);
        add_product(1, rows.column_range(top, height).transposed(),
                    rows.column_range(top, width_ - top),
                    matrix_->row_range(top, height).column_range(top, width_ - top), host_);
      }
    });
    for (size_t row = 0; row < width_; ++row) {
      for (size_t column = 0; column < row; ++column) {
        matrix_->at(row, column) = matrix_->at(column, row);
      }
    }
  }

  const Model& model_;
  Host& host_;
  size_t width_;
  bool formed_;
  FloatReader reader_;
  Matrix matrix_;
  std::span<const Bytes> keys_;
  double trace_ = 0;
};

// Gram-Schmidt on the columns of one tile. A column that depends on earlier ones becomes zero.
void orthonormalise_tile(const MatrixView& tile) {
  using Row = std::array<float, kTileColumns>;
  const auto row_at = [&](size_t row) { return reinterpret_cast<uint8_t*>(&tile.at(row, 0)); };
  for (size_t column = 0; column < tile.columns; ++column) {
    Row products{};
    for (size_t row = 0; row < tile.rows; ++row) {
      const auto values = load<Row>(row_at(row));
      const float own = tile.at(row, column);
      for (size_t i = 0; i < kTileColumns; ++i) products[i] += own * values[i];
    }
    const float inverse = products[column] > 1e-30F ? 1 / std::sqrt(products[column]) : 0;
    for (size_t i = 0; i < kTileColumns; ++i) products[i] *= i > column ? inverse : 0;
    for (size_t row = 0; row < tile.rows; ++row) {
      auto values = load<Row>(row_at(row));
      const float own = tile.at(row, column) * inverse;
      for (size_t i = 0; i < kTileColumns; ++i) values[i] -= own * products[i];
      store(row_at(row), values);
      tile.at(row, column) = own;
    }
  }
}

// Block Gram-Schmidt. Each tile takes two passes, since the first loses accuracy to cancellation.
void orthonormalise(const MatrixView& axes, Host& host) {
  for (size_t first = 0; first < axes.columns; first += kTileColumns) {
    const MatrixView done = axes.column_range(0, first);
    const MatrixView tile = axes.column_range(first, std::min(kTileColumns, axes.columns - first));
    for (int pass = 0; pass < 2; ++pass) {
      Matrix overlap(first, tile.columns, host);
      add_product(1, done.transposed(), tile, *overlap, host);
      add_product(-1, done, *overlap, tile, host);
      orthonormalise_tile(tile);
    }
  }
}

// The Rayleigh-Ritz step on the leading axes.
void refine(Covariance& covariance, const MatrixView& axes, Matrix& scratch, Host& host) {
  const MatrixView leading = axes.column_range(0, std::min(axes.columns, kRefinedAxes));
  const MatrixView product = scratch->column_range(0, leading.columns);
  covariance.apply(leading, scratch);
  const Matrix rotation(leading.columns, leading.columns, host);
  add_product(1, leading.transposed(), product, *rotation, host);
  replace_by_eigenvectors(*rotation);
  scratch.clear();
  add_product(1, leading, *rotation, product, host);
  for (size_t row = 0; row < axes.rows; ++row) {
    std::copy_n(&product.at(row, 0), leading.columns, &leading.at(row, 0));
  }
}

// Rounds the axes to integers, and sets axis_unit so that the stored matrix lengthens no vector. By
// Gershgorin's theorem it lengthens none by more than the root of its Gram matrix's greatest
// absolute row sum. The bounds' correctness depends only on this step, not on the iteration's
// convergence.
void store_axes(const MatrixView& axes, Model& model, Host& host) {
  const size_t pairs = model.pairs();
  model.storage.assign(model.axis_bytes(), 0);
  auto* stored = reinterpret_cast<int16_t*>(model.storage.data());
  Vector<int16_t> rows(axes.columns * pairs * 2, host);
  Vector<float> floats(axes.rows, host);
  const Vector<float> origin(axes.rows, host);
  for (size_t axis = 0; axis < axes.columns; ++axis) {
    for (size_t i = 0; i < axes.rows; ++i) floats[i] = axes.at(i, axis);
    const Bytes bytes = bytes_of(floats.data(), floats.size());
    const double length = vector_length(bytes);
    if (!std::isnormal(length)) continue;
    int16_t* row = &rows[axis * pairs * 2];
    round_to_integers(bytes.data(), origin.data(), axes.rows, kIntegerLength / length, row);
    for (size_t i = 0; i < axes.rows; ++i) stored[axis_element(axis, i, pairs)] = row[i];
  }
  Vector<int32_t> products(model.axis_blocks() * kAxisBlock, host);
  double greatest = 1;
  for (size_t axis = 0; axis < axes.columns; ++axis) {
    host.check_cancel();
    project(&rows[axis * pairs * 2], 1, stored, model.axis_blocks(), pairs, products.data());
    double sum = 0;
    for (const int32_t product : products) sum += std::abs(product);
    greatest = std::max(greatest, sum);
  }
  model.header.axis_unit = (1 - 0x1p-40) / std::sqrt(greatest);
  model.header.rotated = 1;
}

}  // namespace

void find_principal_axes(Space space, std::span<const Bytes> keys, size_t memory_bytes,
                         Model& model, Host& host) {
  Matrix axes(model.header.dimensions, model.header.coordinates, host);
  {
    Covariance covariance(space, keys, memory_bytes, model, host);
    Matrix product(axes->rows, axes->columns, host);
    Random random(1);
    for (size_t row = 0; row < axes->rows; ++row) {
      for (size_t axis = 0; axis < axes->columns; ++axis) {
        axes->at(row, axis) = static_cast<float>(random.fraction() - 0.5);
      }
    }
    for (int round = 0; round < covariance.rounds(); ++round) {
      covariance.apply(*axes, product);
      std::swap(axes, product);
      orthonormalise(*axes, host);
    }
    refine(covariance, *axes, product, host);
  }
  store_axes(*axes, model, host);
}

}  // namespace metricdb::beyond
