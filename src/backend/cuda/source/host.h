/* As much of CUDA as the kernels use, on the CPU. Blocks run one after another.

   A thread is a fibre that runs until it must wait. Under ThreadSanitizer it is a real thread, and
   only a barrier orders its accesses, as on a GPU: a shuffle or an atomic addition does not. */

#include <setjmp.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#if defined(__has_feature) && !defined(__SANITIZE_THREAD__)
#if __has_feature(thread_sanitizer)
#define __SANITIZE_THREAD__
#endif
#endif

#ifdef __SANITIZE_THREAD__
#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>
#endif

#define __device__
#define __global__
#define __grid_constant__
#define __shared__
#define __forceinline__ inline
#define __launch_bounds__(threads)

#define fabsf __builtin_fabsf
#define fabs __builtin_fabs
#define sqrtf __builtin_sqrtf
#define sqrt __builtin_sqrt
#define fmaf __builtin_fmaf
#define fma __builtin_fma
#define __clzll __builtin_clzll
#define __mul64hi(a, b) ((long long)((__int128)(a) * (b) >> 64))
#define __uint_as_float(bits) __builtin_bit_cast(float, (unsigned)(bits))
#define __float_as_uint(a) __builtin_bit_cast(unsigned, (float)(a))
#define __longlong_as_double(bits) __builtin_bit_cast(double, (long long)(bits))
#define __double_as_longlong(a) __builtin_bit_cast(long long, (double)(a))

long long shared_memory[SHARED_BYTES / 8];

namespace host {

enum Outcome { FINISHED, NO_THREADS, DEADLOCK };

struct Index { unsigned x; };
struct Barrier { unsigned arrived, round; };

static unsigned blocks, threads;
static void (*run_thread)();
static const void *arguments;
/* That of the block, then those of the teams within warps, as in a binary heap. */
static Barrier barriers[2 * MAX_THREADS];
static long long shuffled[MAX_THREADS];

static void run_blocks();

#ifdef __SANITIZE_THREAD__

static thread_local Index thread_index, block_index;

/* The sanitiser knows nothing of a futex, and so takes no order from one. */
static void wait(Barrier &barrier, unsigned round, int order) {
  while (__atomic_load_n(&barrier.round, order) == round) syscall(SYS_futex, &barrier.round, FUTEX_WAIT_PRIVATE, round, 0);
}

static void wake(Barrier &barrier) { syscall(SYS_futex, &barrier.round, FUTEX_WAKE_PRIVATE, MAX_THREADS); }

static void *start(void *index) {
  thread_index.x = (size_t)index;
  run_blocks();
  return 0;
}

static Outcome run_threads(size_t stack_bytes) {
  pthread_t handles[MAX_THREADS];
  /* Those that have started would wait for ever. */
  for (size_t index = 0; index < threads; index++)
    if (pthread_create(&handles[index], 0, start, (void *)index)) abort();
  for (size_t index = 0; index < threads; index++) pthread_join(handles[index], 0);
  return FINISHED;
}

#else

static Index thread_index, block_index;
static jmp_buf scheduler;
static struct Fibre {
  jmp_buf place;
  bool has_started, has_ended;
  /* It can go on once this barrier is past that round. */
  Barrier *barrier;
  unsigned round;
} fibres[MAX_THREADS];

/* Unlike `swapcontext`, these jumps make no system call. */
__attribute__((noinline)) static void wait(Barrier &barrier, unsigned round, int) {
  Fibre &fibre = fibres[thread_index.x];
  Index block = block_index;
  fibre.barrier = &barrier;
  fibre.round = round;
  if (!_setjmp(fibre.place)) _longjmp(scheduler, 1);
  block_index = block;
}

static void wake(Barrier &) {}

static void start() {
  run_blocks();
  fibres[thread_index.x].has_ended = true;
  _longjmp(scheduler, 1);
}

__attribute__((noinline)) static void resume(Fibre &fibre, char *stack, size_t stack_bytes) {
  if (_setjmp(scheduler)) return;
  if (fibre.has_started) _longjmp(fibre.place, 1);
  fibre.has_started = true;
  static ucontext_t context;
  getcontext(&context);
  context.uc_stack.ss_sp = stack;
  context.uc_stack.ss_size = stack_bytes;
  makecontext(&context, start, 0);
  setcontext(&context);
}

static Outcome run_threads(size_t stack_bytes) {
  char *stacks = (char *)malloc(threads * stack_bytes);
  if (!stacks) return NO_THREADS;
  memset(fibres, 0, threads * sizeof(Fibre));
  unsigned ended = 0;
  /* Every other pass runs backwards, so that a missing barrier shows whichever way its data flow. */
  for (unsigned pass = 0, moved = 1; moved; pass++) {
    moved = 0;
    for (unsigned turn = 0; turn < threads; turn++) {
      thread_index.x = pass % 2 ? threads - 1 - turn : turn;
      Fibre &fibre = fibres[thread_index.x];
      if (fibre.has_ended || (fibre.barrier && fibre.barrier->round == fibre.round)) continue;
      resume(fibre, stacks + thread_index.x * stack_bytes, stack_bytes);
      moved++;
      ended += fibre.has_ended;
    }
  }
  free(stacks);
  return ended == threads ? FINISHED : DEADLOCK;
}

#endif

static void meet(Barrier &barrier, unsigned size, bool orders_memory) {
  int order = orders_memory ? __ATOMIC_SEQ_CST : __ATOMIC_RELAXED;
  unsigned round = __atomic_load_n(&barrier.round, __ATOMIC_RELAXED);
  if (__atomic_add_fetch(&barrier.arrived, 1, order) < size) return wait(barrier, round, order);
  __atomic_store_n(&barrier.arrived, 0, __ATOMIC_RELAXED);
  __atomic_store_n(&barrier.round, round + 1, order);
  wake(barrier);
}

/* The lanes are those of a team. */
static void meet_lanes(unsigned lanes, bool orders_memory) {
  unsigned size = __builtin_popcount(lanes);
  unsigned first = thread_index.x / 32 * 32 + __builtin_ctz(lanes);
  meet(barriers[(MAX_THREADS + first) / size], size, orders_memory);
}

/* A block finds NaN in its shared memory, where a GPU leaves anything. */
static void run_blocks() {
  static Barrier between_blocks;
  for (unsigned block = 0; block < blocks; block++) {
    if (thread_index.x == 0) memset(shared_memory, -1, sizeof shared_memory);
    meet(between_blocks, threads, true);
    block_index.x = block;
    run_thread();
    meet(between_blocks, threads, true);
  }
}

template <typename Launch> static int launch(void (*kernel)(Launch), const void *words, unsigned grid, unsigned block,
                                             size_t stack_bytes) {
  static void (*entry)(Launch);
  entry = kernel;
  run_thread = [] { entry(*(const Launch *)arguments); };
  arguments = words;
  blocks = grid;
  threads = block;
  memset(barriers, 0, sizeof barriers);
  return run_threads(stack_bytes);
}

}

#define threadIdx host::thread_index
#define blockIdx host::block_index
#define blockDim (host::Index{host::threads})
#define THREADS host::threads

static void __syncthreads() { host::meet(host::barriers[0], host::threads, true); }
static void __syncwarp(unsigned lanes) { host::meet_lanes(lanes, true); }

template <typename T> static T __shfl_xor_sync(unsigned lanes, T value, int distance) {
  __atomic_store((T *)&host::shuffled[threadIdx.x], &value, __ATOMIC_RELAXED);
  host::meet_lanes(lanes, false);
  __atomic_load((T *)&host::shuffled[threadIdx.x ^ distance], &value, __ATOMIC_RELAXED);
  host::meet_lanes(lanes, false);
  return value;
}

template <typename T> static void atomicAdd(T *at, T term) {
  T before, after;
  __atomic_load(at, &before, __ATOMIC_RELAXED);
  do after = before + term;
  while (!__atomic_compare_exchange(at, &before, &after, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED));
}

#define EXPORT_KERNEL \
  extern "C" __attribute__((visibility("default"))) \
  int ltlc_launch(const void *words, unsigned blocks, unsigned threads, size_t stack_bytes) { \
    return host::launch(ltlc_kernel, words, blocks, threads, stack_bytes); \
  }
