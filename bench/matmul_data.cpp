#include "matmul_data.hpp"

#include "gridstride/generate.hpp"
#include "gridstride/map.hpp"

namespace gridstride::bench {
namespace {

/// `x` is normal and `u` uniform.
Array shaped(const std::string& expression, Device device, const Shape& shape, std::uint64_t seed) {
  return map(
      expression,
      {{"x", normal(shape, DType::f32, seed).to(device)}, {"u", random(shape, DType::f32, seed + 100).to(device)}},
      {.dtype = DType::f32});
}

DataKind from_expressions(const std::string& name, const std::string& a, const std::string& b) {
  return {name, [=](Device device, std::int64_t size) {
            return Product(shaped(a, device, {size, size}, 1), shaped(b, device, {size, size}, 2));
          }};
}

Array softmax(const Array& logits) {
  const Array powers = map("exp(f64(z))", {{"z", logits}});
  const Array ones = full({logits.shape(1), 1}, DType::f64, 1).to(logits.device());
  return map("f32(p / total)", {{"p", powers}, {"total", matmul(powers, ones)}});
}

DataKind attention(const std::string& name, const std::string& logits) {
  return {name, [=](Device device, std::int64_t size) {
            return Product(softmax(shaped(logits, device, {size, size}, 1)), shaped("x", device, {size, size}, 2));
          }};
}

/// A classifier with one hidden ReLU layer, trained for a while on noisy points around one centre a class.
/// By then most samples are well classified, and their gradients are orders of magnitude below the others'.
class Classifier {
 public:
  Classifier(Device device, std::int64_t size) {
    labels_ = map("f32(row % cols == col)", {}, {.shape = Shape{size, classes}, .device = device});
    const Array centres = matmul(labels_, shaped("x", device, {classes, size}, 3));
    inputs = map("(c * 0.06 + x) / 64", {{"c", centres}, {"x", shaped("x", device, {size, size}, 4)}});
    first_ = shaped("x", device, {size, size}, 5);
    second_ = shaped("x / 64", device, {size, classes}, 6);
    for (int step = 0; step < 60; ++step) train();
  }

  Array inputs;
  Array hidden_gradient;

  const Array& weights() const { return first_; }

 private:
  static constexpr std::int64_t classes = 64;

  void train() {
    const Array hidden = map("maximum(z, 0)", {{"z", matmul(inputs, first_)}});
    const Array error = map("(p - y) / f32(rows)", {{"p", softmax(matmul(hidden, second_))}, {"y", labels_}});
    hidden_gradient = map("where(h > 0, g, 0)", {{"h", hidden}, {"g", matmul(error, second_.transpose())}});
    matmul(hidden.transpose(), error, {.out = second_, .alpha = -0.1, .beta = 1});
    matmul(inputs.transpose(), hidden_gradient, {.out = first_, .alpha = -3000, .beta = 1});
  }

  Array labels_;
  Array first_;
  Array second_;
};

}  // namespace

std::vector<DataKind> data_kinds() {
  return {
      from_expressions("normal", "x", "x"),
      from_expressions("uniform, positive", "u", "u"),
      from_expressions("ReLU outputs", "maximum(x, 0)", "x"),
      attention("softmax outputs", "x"),
      attention("softmax, peaked and causal", "where(col <= row, 8 * x, -inf)"),
      {"gradient of the weights",
       [](Device device, std::int64_t size) {
         const Classifier model(device, size);
         return Product(model.inputs.transpose(), model.hidden_gradient);
       }},
      {"gradient of the inputs",
       [](Device device, std::int64_t size) {
         const Classifier model(device, size);
         return Product(model.hidden_gradient, model.weights().transpose());
       }},
      from_expressions("tiny by huge", "x * 1e-30", "x * 1e30"),
      from_expressions("exponents over 2^40", "x * 2**(40 * u - 20)", "x * 2**(40 * u - 20)"),
      from_expressions("triangular", "where(col >= row, x, 0)", "where(col >= row, x, 0)"),
      from_expressions("banded", "where(abs(col - row) < 256, x, 0)", "where(abs(col - row) < 256, x, 0)"),
      from_expressions("banded, over 2^30", "where(abs(col - row) < 256, x * 2**(30 * u), 0)",
                       "where(abs(col - row) < 256, x, 0)"),
      from_expressions("98% zeros at random", "where(u < 0.02, x, 0)", "where(u < 0.02, x, 0)"),
      from_expressions("opposed scales along K", "x * 2.0**(col % 81 - 40)", "x * 2.0**(40 - row % 81)"),
      from_expressions("units from 1 to 1e6 along K", "x * 1e6**(col / cols)", "x / 1e6**(row / rows)"),
      {"a Gaussian kernel by itself",
       [](Device device, std::int64_t size) {
         const auto points = [&](const Shape& shape, int seed) { return random(shape, DType::f32, seed).to(device); };
         const Array kernel = map("exp(-((p - q) / 0.02)**2)", {{"p", points({size, 1}, 1)}, {"q", points({size}, 1)}});
         return Product(kernel, kernel);
       }},
      {"a Markov chain",
       [](Device device, std::int64_t size) {
         return Product(softmax(shaped("8 * x", device, {size, size}, 1)),
                        softmax(shaped("8 * x", device, {size, size}, 2)));
       }},
      from_expressions("one NaN", "where(i == 5000, nan, x)", "x"),
      from_expressions("a few NaNs and infinities", "where(i % 3000017 == 9, inf, where(i % 4000037 == 5, nan, x))",
                       "where(i % 5000011 == 70, -inf, x)"),
      from_expressions("a NaN in each row", "where(col == row * 7 % cols, nan, x)", "x"),
  };
}

}  // namespace gridstride::bench
