/* Copies words from its own arguments. Unlike a copy from pageable memory, a launch never waits
   for the stream. */

struct Launch {
  long long *to;
  long long count;
  long long words[WRITTEN_WORDS];
};

extern "C" __global__ void ltlc_kernel(const __grid_constant__ Launch launch) {
  for (int word = threadIdx.x; word < launch.count; word += blockDim.x) launch.to[word] = launch.words[word];
}
