// d = alpha p + beta c + bias, for what matmul's own epilogue cannot do: scalars that are complex or lie on the device,
// and one triangle. The host and the GPU both compile this file.

struct Scalar {
  const float* pointer;  // or null, if the value is here
  float real, imaginary;
};

struct Columns {
  float* data;
  long long leading, batch_stride;  // in elements
};

struct MatrixAdd {
  long long m, n, batches;
  Columns p, c, d, bias;
  Scalar alpha, beta;
  int triangle;  // 1 for the lower, -1 for the upper, 0 for all
  bool is_complex;
  bool is_hermitian;  // then the scalars are real, and so is the diagonal
};

struct Element {
  float real, imaginary;
};

inline Element value_of(const MatrixAdd& add, const Scalar& scalar) {
  if (scalar.pointer == nullptr) return {scalar.real, scalar.imaginary};
  return {scalar.pointer[0], add.is_complex && !add.is_hermitian ? scalar.pointer[1] : 0};
}

struct Position {
  long long row, column, batch;
};

inline bool is_written(const MatrixAdd& add, const Position& at) {
  return at.row < add.m && at.column < add.n && (at.row - at.column) * add.triangle >= 0;
}

inline float* address_of(const MatrixAdd& add, const Columns& matrix, const Position& at) {
  return matrix.data + (at.row + at.column * matrix.leading + at.batch * matrix.batch_stride) * (add.is_complex ? 2 : 1);
}

// As in BLAS, a term whose factor is zero is not read, so its NaNs do not count.
inline Element term(const MatrixAdd& add, Element factor, const Columns& matrix, const Position& at) {
  if (factor.real == 0 && factor.imaginary == 0) return {0, 0};
  const float* const x = address_of(add, matrix, at);
  if (!add.is_complex) return {factor.real * x[0], 0};
  if (factor.imaginary == 0) return {factor.real * x[0], factor.real * x[1]};
  return {factor.real * x[0] - factor.imaginary * x[1], factor.real * x[1] + factor.imaginary * x[0]};
}

inline Element sum_at(const MatrixAdd& add, Element alpha, Element beta, const Position& at) {
  const Element product = term(add, alpha, add.p, at);
  const Element addend = term(add, beta, add.c, at);
  const Element bias = term(add, {add.bias.data == nullptr ? 0.0F : 1.0F, 0}, add.bias, at);
  const bool is_real = add.is_hermitian && at.row == at.column;
  return {product.real + addend.real + bias.real, is_real ? 0 : product.imaginary + addend.imaginary};
}

inline void store(const MatrixAdd& add, const Position& at, Element sum) {
  float* const d = address_of(add, add.d, at);
  d[0] = sum.real;
  if (add.is_complex) d[1] = sum.imaginary;
}
