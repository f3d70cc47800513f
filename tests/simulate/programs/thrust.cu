#include <thrust/device_vector.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>
#include <thrust/sequence.h>
#include <thrust/transform.h>

#include <cstdio>

int main(int count, char**) {
  thrust::device_vector<int> v(5000);
  thrust::sequence(v.begin(), v.end());
  thrust::transform(v.begin(), v.end(), v.begin(), v.begin(), cuda::std::plus<int>());
  thrust::inclusive_scan(v.begin(), v.begin() + 100, v.begin());
  printf("%d %d\n", int(v[99]), thrust::reduce(v.begin() + 100, v.end() + (count - 1)));  // too far
}
