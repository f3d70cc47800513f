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

// As in BLAS, a term whose factor is zero is not read, so its NaNs do not count. Its pointer is then null.
struct ColumnAdd {
  const float *p, *c, *bias;
  float* d;
  Element alpha, beta;
  long long first_row, end_row;
  long long real_row;  // the diagonal of a Hermitian matrix, or -1
};

inline ColumnAdd column_of(const MatrixAdd& add, long long column, long long batch) {
  const auto start = [&](const Columns& matrix, Element factor) -> float* {
    if (matrix.data == nullptr || (factor.real == 0 && factor.imaginary == 0)) return nullptr;
    return matrix.data + (column * matrix.leading + batch * matrix.batch_stride) * (add.is_complex ? 2 : 1);
  };
  const Element alpha = value_of(add, add.alpha);
  const Element beta = value_of(add, add.beta);
  return {start(add.p, alpha),
          start(add.c, beta),
          start(add.bias, {1, 0}),
          start(add.d, {1, 0}),
          alpha,
          beta,
          add.triangle > 0 ? column : 0,
          add.triangle < 0 ? column + 1 : add.m,
          add.is_hermitian ? column : -1};
}

inline Element times(Element factor, Element x) {
  if (factor.imaginary == 0) return {factor.real * x.real, factor.real * x.imaginary};
  return {factor.real * x.real - factor.imaginary * x.imaginary, factor.real * x.imaginary + factor.imaginary * x.real};
}

// Takes `count` rows, `step` apart. All the reads come first, so that a GPU has them in flight together.
template <bool is_complex, int count, int step>
inline void add_rows(const ColumnAdd& add, long long row) {
  constexpr int parts = is_complex ? 2 : 1;
  const auto is_written = [&](int i) { return row + i * step >= add.first_row && row + i * step < add.end_row; };
  const auto read = [&](const float* column, int i) -> Element {
    if (column == nullptr || !is_written(i)) return {0, 0};
    const float* const x = column + (row + i * step) * parts;
    return {x[0], is_complex ? x[parts - 1] : 0};
  };
  struct {
    Element p, c, bias;
  } terms[count];
  for (int i = 0; i < count; ++i) terms[i] = {read(add.p, i), read(add.c, i), read(add.bias, i)};
  for (int i = 0; i < count; ++i) {
    if (!is_written(i)) continue;
    const Element product = is_complex ? times(add.alpha, terms[i].p) : Element{add.alpha.real * terms[i].p.real, 0};
    const Element addend = is_complex ? times(add.beta, terms[i].c) : Element{add.beta.real * terms[i].c.real, 0};
    float* const d = add.d + (row + i * step) * parts;
    d[0] = product.real + addend.real + terms[i].bias.real;
    if (is_complex) d[1] = row + i * step == add.real_row ? 0 : product.imaginary + addend.imaginary;
  }
}
