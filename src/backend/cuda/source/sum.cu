/* Adds up the items' parts of a shared input's derivative, in order, so that every run agrees. */

typedef long long i64;

struct Launch {
  void *total;
  void *parts;
  i64 cells;
  i64 items;
  i64 cell_bytes;
};

template <typename T> static __device__ void add_up(Launch launch, i64 cell) {
  double total = 0;
  for (i64 item = 0; item < launch.items; item++) total += ((T *)launch.parts)[item * launch.cells + cell];
  ((T *)launch.total)[cell] = total;
}

extern "C" __global__ void ltlc_kernel(Launch launch) {
  i64 cell = (i64)blockIdx.x * blockDim.x + threadIdx.x;
  if (cell >= launch.cells) return;
  if (launch.cell_bytes == 4) add_up<float>(launch, cell);
  else add_up<double>(launch, cell);
}
