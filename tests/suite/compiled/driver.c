/* Calls every entry point of the kernel KERNEL in the precision REAL, on each case in a file, and
   prints every array that they write on a line. Each allocation has exactly the size that it needs.

   A case is: items, parameter, the number of sizes, each size with 0 or its items' lengths, the
   number of inputs, each with `is int` and its elements, the number of outputs, each one's length.
   Every list starts with its length. Cotangents are 1, and each input is its own direction. */
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

#include "kernels.h"

#define PASTE(a, b) a##_##b
#define NAME(a, b) PASTE(a, b)
#define CALL(entry) call(NAME(KERNEL, entry), NAME(KERNEL, entry##_memory), &args)

enum { MOST = 8 };
typedef NAME(KERNEL, args) args_t;
typedef struct { void *data; const int64_t *strides; } buffer;
typedef struct { int count; long lengths[MOST]; buffer buffers[MOST]; } list;

static FILE *cases;

static double next(void) {
    double number;
    if (fscanf(cases, "%lf", &number) != 1) exit(0);
    return number;
}

static void *read_array(int is_int, long length) {
    void *data = length ? malloc(length * (is_int ? sizeof(int64_t) : sizeof(REAL))) : NULL;
    for (long i = 0; i < length; i++) {
        if (is_int) ((int64_t *)data)[i] = next();
        else ((REAL *)data)[i] = next();
    }
    return data;
}

static void *allocate(list *arrays) {
    for (int i = 0; i < arrays->count; i++) {
        arrays->buffers[i].data = arrays->lengths[i] ? malloc(arrays->lengths[i] * sizeof(REAL)) : NULL;
    }
    return arrays->buffers;
}

static void print(const list *arrays) {
    for (int i = 0; i < arrays->count; i++) {
        for (long j = 0; j < arrays->lengths[i]; j++) printf("%.17g ", ((REAL *)arrays->buffers[i].data)[j]);
        if (arrays->lengths[i]) printf("\n");
    }
}

static void call(int32_t entry(const args_t *), int32_t query(const args_t *, ltlc_memory *), args_t *args) {
    ltlc_memory needs;
    assert(query(args, &needs) == LTLC_OK);
    if (!args->tape && needs.tape_bytes) args->tape = malloc(args->tape_bytes = needs.tape_bytes);
    args->scratch = malloc(args->scratch_bytes = needs.scratch_bytes);
    assert(entry(args) == LTLC_OK);
    free(args->scratch);
}

int main(int argc, char **argv) {
    assert(argc == 2 && (cases = fopen(argv[1], "r")) && !kernels_missing_cpu_feature());
    for (;;) {
        int64_t sizes[MOST], *lengths[MOST];
        list inputs = {0}, gradients = {0}, outputs = {0};
        args_t args = {.size = sizeof args, .sizes = (void *)sizes, .lengths = (void *)lengths};
        args.end = next();
        args.PARAMETER = next();
        for (int i = 0, count = next(); i < count; i++) {
            sizes[i] = next();
            lengths[i] = read_array(1, next());
        }
        gradients.count = next();
        for (int i = 0; i < gradients.count; i++) {
            int is_int = next();
            long length = next();
            inputs.buffers[i].data = read_array(is_int, length);
            gradients.lengths[i] = is_int ? 0 : length;
        }
        outputs.count = next();
        for (int i = 0; i < outputs.count; i++) outputs.lengths[i] = next();

        list cotangents = outputs, tangents = outputs, hvps = gradients;
        args.inputs = args.directions = (void *)inputs.buffers;
        args.cotangents = allocate(&cotangents);
        for (int i = 0; i < outputs.count; i++) {
            for (long j = 0; j < outputs.lengths[i]; j++) ((REAL *)cotangents.buffers[i].data)[j] = 1;
        }

        args.outputs = allocate(&outputs);
        CALL(value);
        print(&outputs);
        args.outputs = allocate(&outputs), args.gradients = allocate(&gradients);
        CALL(forward), CALL(backward);
        print(&outputs), print(&gradients);
        args.outputs = allocate(&outputs), args.gradients = allocate(&gradients);
        args.tangents = allocate(&tangents), args.hvps = allocate(&hvps);
        CALL(second_order);
        print(&outputs), print(&gradients), print(&tangents), print(&hvps);
    }
}
