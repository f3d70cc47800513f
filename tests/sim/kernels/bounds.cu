// An index must stay in its row or member, and a read counts even if its value is dropped.

// case: --grid 1 --block 1 out=zeros:i32:2
__global__ void row(int* out, int mended) {
  __shared__ int tile[4][4], cube[2][3][4];
  int own[2][3] = {}, step = mended ? 0 : 1;
  tile[0][3 + step] = 1;  // finds: out-of-bounds
  cube[0][2 + step][1] = 2;  // finds: out-of-bounds
  out[0] = 2 * own[1][-step];  // finds: out-of-bounds
  atomicExch(&tile[0][3 + step], 3);  // finds: out-of-bounds
}

struct Record {
  int pair[2], rest[6];
};

#define CELL(i, j) grid[i][j]

// case: --grid 1 --block 1 records=zeros:i32:16 grid=zeros:i32:8
__global__ void member(Record* records, int (*grid)[4], int mended) {
  Record own = {};
  int k = mended ? 1 : 2;
  own.pair[k] = 1;  // finds: out-of-bounds
  records[1].pair[k] = 2;  // finds: out-of-bounds
  (*records).rest[0] = records->pair[k];  // finds: out-of-bounds
  CELL(0, k + 2) = 1;  // finds: out-of-bounds
}

struct Message {
  int count, data[1];
};

struct Table {
  int* rows[2];
  __device__ int* operator[](int k) const { return rows[k]; }
};

constexpr int sizes[2][2] = {{1, 2}, {3, 4}};
__device__ constexpr int size(int i, int j) { return sizes[i][j]; }
__device__ int first(const int a[2][8], float* b[1][2]) { return a[1][0]; }

// case: --grid 1 --block 16 message=zeros:i32:32 out=zeros:i32:32
__global__ void flat_walks_and_declarations(Message* message, int* out) {
  __shared__ int tile[size(1, 1)][4], other[2][8];
  using Square = float[2][2];
  float *none[1][2], *too[1][2];
  int t = threadIdx.x, n = 3, flat[2][8] = {};
  (&tile[0][0])[t] = t;
  *&other[0][t] = ((int*)tile)[t];
  message->data[t] = first(flat, none) * sizeof(Square) + sizeof(int[3][3]) + sizeof too;
  Table table{{out, out + 16}};
  table[1][t] = n * other[t / 8][t % 8] > tile[t / 4][t % 4];
}

// case: --grid 1 --block 1 out=zeros:i32:1
__global__ void member_in_a_method(int* out, int mended) {
  struct Pair {
    int parts[2], other;
    __device__ int part(int k) const { return parts[k]; }  // finds: out-of-bounds
  } pair = {};
  *out = pair.part(2 - mended);
}

__device__ __forceinline__ float first_of(float a, float) { return a; }
__device__ __forceinline__ float second_of(float4 v) { return v.y; }

// case: --grid 1 --block 1 v=ones:f32:8 out=zeros:f32:3
__global__ void read_that_is_discarded(const float* v, float* out, int mended) {
  out[0] = first_of(1, v[8 - mended]);  // finds: out-of-bounds
  out[1] = second_of(make_float4(0, 1, 2, v[8 - mended]));  // finds: out-of-bounds
  out[2] = second_of({v[8 - mended], 1});  // finds: out-of-bounds
}

// case: --grid 1 --block 1 out=zeros:i32:1
__global__ void odd_address_at_the_end(int* out, int mended) {
  *(int*)((char*)out + (mended ? 0 : 2)) = 7;  // finds: misaligned
}

// case: --grid 1 --block 2 out=iota:i32:2
__global__ void pointer_from_past_the_end(int* out, int mended) {
  __shared__ int* rows[2];
  rows[threadIdx.x] = out;
  __syncthreads();
  int* row = rows[threadIdx.x + 1 - mended];  // finds: out-of-bounds
  row[threadIdx.x] = 1;
}
