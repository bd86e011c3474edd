
/* On a GPU it is a constant, which settles most questions about teams at compile time. */
#ifndef THREADS
#define THREADS MAX_THREADS
#endif

struct Launch {
  i64 frame;
  /* A word for each item. */
  i64 *statuses;
  /* For each item, where a failed check says which it is. */
  i64 reports;
  /* The status that an item must have to run, or EVERY_ITEM. */
  i64 only;
};

/* An item that runs again keeps the status that says so, unless it fails. */
extern "C" __global__ void __launch_bounds__(MAX_THREADS) ltlc_kernel(Launch launch) {
  i64 *status = &launch.statuses[blockIdx.x];
  if (launch.only != EVERY_ITEM && *status != launch.only) return;
  i64 result = ltlc_stage(launch.frame, launch.reports + (i64)blockIdx.x * REPORT_BYTES, threadIdx.x, THREADS);
  __syncthreads();
  if (threadIdx.x == 0 && (launch.only == EVERY_ITEM || result != 0)) *status = result;
}
